package health

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/host"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/parallel"
)

const readyzTimeout = 10 * time.Second

// An APIServer is one control-plane node's own. The cluster's client hides a dead one, by taking the next.
type APIServer struct {
	Node    string `json:"node"`
	Ready   bool   `json:"ready"`
	Problem string `json:"problem,omitempty"`

	api *kube.Cluster
}

func askAPIServers(ctx context.Context, site engine.Site, credentials rest.TLSClientConfig) []APIServer {
	nodes := site.WithRole(config.RoleControlPlane)
	servers := make([]APIServer, len(nodes))
	var group parallel.Group
	for i, node := range nodes {
		alone := site
		alone.Nodes = []host.Node{node}
		api := kube.New(func(context.Context) (*rest.Config, error) { return alone.RESTConfigWith(credentials), nil })
		group.Go(func() {
			// The login comes first, since it may ask for a passphrase and must not count against the timeout.
			err := node.SSH.Connect(ctx)
			if err == nil {
				err = readyz(ctx, api)
			}
			if servers[i] = (APIServer{Node: node.Name, Ready: err == nil, api: api}); err != nil {
				servers[i].Problem = err.Error()
			}
		})
	}
	group.Wait(ctx)
	return servers
}

// readyz names only the checks that fail, out of the dozens in the answer.
func readyz(ctx context.Context, api *kube.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, readyzTimeout)
	defer cancel()
	client, err := api.Clientset(ctx)
	if err != nil {
		return err
	}
	answer, err := client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).DoRaw(ctx)
	var failing []string
	for line := range strings.Lines(string(answer)) {
		if check, failed := strings.CutPrefix(line, "[-]"); failed {
			name, _, _ := strings.Cut(check, " ")
			failing = append(failing, name)
		}
	}
	if len(failing) > 0 {
		return errors.New("these checks fail: " + strings.Join(failing, ", "))
	}
	return err
}
