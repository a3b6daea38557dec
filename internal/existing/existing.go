// Package existing is the provider for a cluster that something else has built.
package existing

import (
	"context"
	"fmt"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Kubernetes is the step that reaches the API, and makes sure that it is the same cluster as last time.
// A kubeconfig that now points somewhere else would otherwise get the add-ons, and the removals, meant for this one.
type Kubernetes struct {
	API   *kube.Cluster
	State *state.Dir
}

// Identities are the cluster's identity as stored, or "", and as it is.
type Identities struct {
	stored, live string
}

// Observe reads both.
func (k Kubernetes) Observe(ctx context.Context) (Identities, error) {
	stored, _, err := k.State.Read(state.ClusterID)
	if err != nil {
		return Identities{}, err
	}
	live, err := k.API.Identity(ctx)
	return Identities{strings.TrimSpace(string(stored)), live}, err
}

// Diff refuses another cluster.
func (k Kubernetes) Diff(seen Identities) (diff step.Diff, err error) {
	switch seen.stored {
	case seen.live:
	case "":
		diff.Add(step.Create, "record of the cluster's identity", "%s", seen.live)
	default:
		err = fail.Hint(fmt.Errorf("kube_config now leads to another cluster: its kube-system namespace has the UID %s, and had %s", seen.live, seen.stored),
			"Correct kube_config. If the cluster was replaced on purpose, delete %s.", k.State.Path(state.ClusterID))
	}
	return diff, err
}

// Apply stores the identity.
func (k Kubernetes) Apply(_ context.Context, seen Identities) error {
	return k.State.Write(state.ClusterID, []byte(seen.live+"\n"))
}
