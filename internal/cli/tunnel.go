package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
)

func (a *app) tunnelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "tunnel",
		Short: "Bring the Kubernetes API and Rancher to local ports",
		Long: "It listens on 127.0.0.1 until you interrupt it, and carries each connection over SSH to a node that answers. " +
			"The ports are 16443 and 8443 unless the cluster's tunnel key says otherwise.",
		Example: "  bootstrap tunnel &\n  kubectl --kubeconfig kube_config_rancher-cluster.yml --context rancher-cluster-tunnel get nodes",
		Args:    cobra.NoArgs,
		RunE:    a.onCluster(a.tunnel),
	}
}

type tunnelPorts struct {
	API     string `json:"api"`
	Rancher string `json:"rancher,omitempty"`
}

func (a *app) tunnel(ctx context.Context, target *playbook.Playbook, _ []string) error {
	if target.Engine == nil {
		return fail.Hint(errors.New("bootstrap reaches no node of this cluster to tunnel to"), "Use ssh -L through your jump host.")
	}
	// A tunnel that cannot work should fail now, and a passphrase be asked now.
	probe, err := target.Engine.DialAPI(ctx)
	if err != nil {
		return err
	}
	_ = probe.Close()
	a.WriteMissingFiles(ctx, target)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	var ports tunnelPorts
	if ports.API, err = a.forward(ctx, group, target.Tunnel.APIPort, "api_port", target.Engine.DialAPI); err != nil {
		return err
	}
	text := fmt.Sprintf("API      %s: %s\n", ports.API, run.KubectlThroughTunnel(target))
	if target.Rancher != nil {
		address, err := target.RancherURL()
		if err != nil {
			return err
		}
		if ports.Rancher, err = a.forward(ctx, group, target.Tunnel.RancherPort, "rancher_port", target.DialRancher); err != nil {
			return err
		}
		text += fmt.Sprintf("Rancher  %s: %s\n", ports.Rancher, run.ThroughTunnel(address, target.Tunnel.RancherPort))
	}
	return errors.Join(a.Out.Result(ports, text), group.Wait())
}

// forward serves one port until ctx ends.
func (a *app) forward(ctx context.Context, group *errgroup.Group, port int, key string, dial func(context.Context) (net.Conn, error)) (string, error) {
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return "", fail.Hint(err, "Stop what uses that port, perhaps another tunnel, or set tunnel.%s and run `bootstrap up`.", key)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	group.Go(func() error {
		for {
			local, err := listener.Accept()
			if err != nil {
				return err
			}
			go a.carry(ctx, local, dial)
		}
	})
	return address, nil
}

func (a *app) carry(ctx context.Context, local net.Conn, dial func(context.Context) (net.Conn, error)) {
	defer func() { _ = local.Close() }()
	remote, err := dial(ctx)
	if err != nil {
		a.Out.Error(err, false)
		return
	}
	go func() {
		_, _ = io.Copy(remote, local)
		_ = remote.Close() // both services speak TLS, which has no use for a half-closed connection
	}()
	_, _ = io.Copy(local, remote)
}
