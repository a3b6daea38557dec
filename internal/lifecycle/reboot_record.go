package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	rollConfigMap = "bootstrap-roll"
	rollKey       = "roll.json"
	rollVersion   = 1
	// rollLife keeps a roll that was given up, or that a restore has brought back, from sparing nodes in next month's.
	rollLife = 24 * time.Hour
)

// A rollRecord is what a patch or reboot knows that the machines cannot tell. It is in the cluster, where a run from
// any folder finds it.
type rollRecord struct {
	Version int `json:"version"`
	// Command has the verb and the nodes.
	Command string    `json:"command"`
	Updated time.Time `json:"updated"`
	// Ended has, by node, the id of the boot that the command has asked it to end. A node with another id has rebooted.
	Ended map[string]string `json:"ended,omitempty"`
	// Node is out of service, or not yet known to be healthy. Controllers were sound before, and had pods on it.
	Node        string      `json:"node,omitempty"`
	Controllers []types.UID `json:"controllers,omitempty"`
}

// as returns what counts for a command. A node that another has left out of service still has to be seen back.
func (r rollRecord) as(command string, now time.Time) rollRecord {
	if now.Sub(r.Updated) > rollLife {
		r = rollRecord{}
	}
	if r.Command != command || r.Ended == nil {
		r.Ended = map[string]string{}
	}
	r.Command = command
	return r
}

// rebooted reports whether a node with this boot id has left the boot that it was asked to end.
func (r rollRecord) rebooted(node, id string) bool { return r.Ended[node] != "" && r.Ended[node] != id }

func readRoll(ctx context.Context, api *kube.Cluster) (r rollRecord, _ error) {
	client, err := api.Clientset(ctx)
	if err != nil {
		return r, err
	}
	found, err := kube.IfExists(client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, rollConfigMap, metav1.GetOptions{}))
	if found == nil {
		return r, err
	}
	const place = "the ConfigMap kube-system/" + rollConfigMap
	switch err := json.Unmarshal([]byte(found.Data[rollKey]), &r); {
	case r.Version > rollVersion:
		return r, state.TooNew(place, r.Version, rollVersion)
	case err != nil || r.Version < 1:
		return r, fail.Hint(errors.New(place+" is damaged"), "Delete it. The next run then starts with the first node again.")
	}
	return r, nil
}

func (r rollRecord) write(ctx context.Context, api *kube.Cluster) error {
	r.Version, r.Updated = rollVersion, time.Now().UTC()
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	client, err := api.Clientset(ctx)
	if err != nil {
		return err
	}
	wanted := applyv1.ConfigMap(rollConfigMap, metav1.NamespaceSystem).WithData(map[string]string{rollKey: string(text)})
	return kube.Retry(ctx, engine.ElectionTime, func() error {
		_, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Apply(ctx, wanted, metav1.ApplyOptions{FieldManager: "bootstrap", Force: true})
		return err
	})
}

// endOfRoll deletes the record, unless it is another command's.
func endOfRoll(api *kube.Cluster, command string) removal {
	return removal{step.Change{Action: step.Delete, Subject: "ConfigMap kube-system/" + rollConfigMap, Detail: "the record of this roll"},
		func(ctx context.Context) (bool, error) {
			r, err := readRoll(ctx, api)
			return r.Command == command, err
		},
		func(ctx context.Context) error {
			client, err := api.Clientset(ctx)
			if err != nil {
				return err
			}
			return kube.Classify(client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Delete(ctx, rollConfigMap, metav1.DeleteOptions{}))
		}}
}
