package rke2

import (
	"context"
	"errors"
	"net/http"

	"github.com/sirupsen/logrus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// application is what a node tells a server to get its grant.
type application struct {
	Name, Password string
	Addresses      []string
}

func (n *node) application() application {
	return application{n.name, n.password, append(n.NodeExternalIP.Split(), n.addresses...)}
}

func (n *node) runAgent(ctx context.Context) error {
	switch err := n.prepare(); {
	case err != nil:
		return err
	case n.Token == "":
		return errors.New("--token is required")
	case n.Server == "":
		return errors.New("--server is required")
	}
	logrus.Infof("Starting rke2 agent %s", n.version)
	servers, err := newBalancer(n.path("agent/etc/rke2-agent-load-balancer.json"), n.Server)
	if err != nil {
		return err
	}
	var remote *supervisorClient
	return inTurn(ctx, servers.listen,
		func(ctx context.Context) error {
			return retry(ctx, "Waiting to retrieve agent configuration; server is not ready", func() (err error) {
				if remote, err = dialSupervisor(ctx, "https://127.0.0.1:6444", "node", n.Token); err != nil {
					return err
				}
				return n.apply(ctx, remote)
			})
		},
		func(ctx context.Context) error {
			go servers.follow(ctx, remote)
			return nil
		},
		n.startContainerd, n.startKubelet, n.startProxy, n.describeAgent, announceReady, untilStopped)
}

func (n *node) apply(ctx context.Context, remote *supervisorClient) error {
	g, err := requestGrant(ctx, remote, n.application())
	if err != nil {
		return err
	}
	return n.accept(g)
}

func requestGrant(ctx context.Context, remote *supervisorClient, a application) (g grant, err error) {
	err = remote.call(ctx, "/v1-rke2/node", a, &g)
	if refused := new(refusal); errors.As(err, refused) && refused.status == http.StatusForbidden {
		return g, sentence("Node password rejected, duplicate hostname or contents of '" + nodePasswordFile +
			"' may not match server node-passwd entry, try enabling a unique node name with the --with-node-id flag")
	}
	return g, err
}

func (n *node) describeAgent(ctx context.Context) error {
	_, client, err := connect(n.path("agent/kubelet.kubeconfig"))
	if err != nil {
		return err
	}
	return n.describe(ctx, client.Nodes(), metav1.ObjectMeta{})
}

func untilStopped(ctx context.Context) error {
	<-ctx.Done()
	return nil
}
