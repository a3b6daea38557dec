// Package canal stands in for the pod network: a bridge on each node and a route to every other
// node's pods. There is no overlay and no network policy, and packets leave a node under its address.
package canal

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/serve"
)

const (
	configPath = "/host/etc/cni/net.d/10-canal.conflist"
	config     = `{"cniVersion": "1.0.0", "name": "k8s-pod-network", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "hairpinMode": true, "ipam": {"type": "host-local", "subnet": %q}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
`
	retryPeriod = 30 * time.Second
)

// Run keeps this node connected to the pods of every node.
func Run(ctx context.Context, client kubernetes.Interface, self string) error {
	// Docker drops forwarded packets by default.
	if err := errors.Join(ensureRule(ctx, "FORWARD -i cni0 -j ACCEPT"), ensureRule(ctx, "FORWARD -o cni0 -j ACCEPT")); err != nil {
		return err
	}
	visit := func(object any) {
		if err := connect(ctx, object.(*corev1.Node), self); err != nil {
			log.Print(err)
		}
	}
	nodes := informers.NewSharedInformerFactory(client, retryPeriod).Core().V1().Nodes().Informer()
	handler, err := nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: visit, UpdateFunc: func(_, node any) { visit(node) }})
	if err != nil {
		return err
	}
	go nodes.Run(ctx.Done())
	cache.WaitForCacheSync(ctx.Done(), handler.HasSynced)
	return serve.All(ctx, serve.Health("127.0.0.1:9099"))
}

func connect(ctx context.Context, node *corev1.Node, self string) error {
	if node.Spec.PodCIDR == "" {
		return nil
	}
	if node.Name == self {
		masquerade := "POSTROUTING -t nat -s " + node.Spec.PodCIDR + " ! -o cni0 -j MASQUERADE"
		return errors.Join(ensureRule(ctx, masquerade), writeConfig(fmt.Sprintf(config, node.Spec.PodCIDR)))
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return run(ctx, "ip route replace "+node.Spec.PodCIDR+" via "+address.Address)
		}
	}
	return nil
}

func ensureRule(ctx context.Context, rule string) error {
	if run(ctx, "iptables -C "+rule) == nil {
		return nil
	}
	return run(ctx, "iptables -A "+rule)
}

func writeConfig(content string) error {
	if current, _ := os.ReadFile(configPath); string(current) == content {
		return nil
	}
	return errors.Join(os.WriteFile(configPath+".new", []byte(content), 0o644), os.Rename(configPath+".new", configPath))
}

func run(ctx context.Context, command string) error {
	words := strings.Fields(command)
	if output, err := exec.CommandContext(ctx, words[0], words[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	return nil
}
