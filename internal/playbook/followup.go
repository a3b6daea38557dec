package playbook

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/migrate"
)

// A Remainder is what an operation on the nodes leaves to the playbook.
type Remainder struct {
	// Joining are machines to prepare and add.
	Joining []host.Node
	// Resizes says that the nodes change, and with them the number of Rancher's replicas.
	Resizes bool
	// NewRoot says that the stored root CA changes, and that the ingress, Rancher and its agents are to follow.
	NewRoot bool
}

// A FollowUp is the part of the playbook that finishes an operation. It takes the cluster's settings and Rancher's
// values from the cluster, so that nothing else in the configuration rides along.
type FollowUp struct {
	Graph *step.Graph
	// Changes is all that the graph may do.
	Changes []step.Change

	target *Playbook
}

// FollowUp plans one for a cluster that has the nodes which the cluster is to end up with.
func (t *Playbook) FollowUp(ctx context.Context, left Remainder) (*FollowUp, error) {
	t = t.On(t.With(t.Hosts))
	if t.kept = (&keptRancher{}); len(left.Joining) == 0 {
		t.Addons = nil
	}
	if left.Resizes && t.Rancher != nil {
		// For a while after a member's death, the API servers send some requests to it.
		err := kube.Retry(ctx, engine.ElectionTime, func() (err error) {
			if record, err := migrate.ReadRecord(ctx, t.API); err != nil || !record.AllowsRancher() {
				return err // a node can still be replaced, and that Rancher is left as it is
			}
			t.kept.deployed, err = helm.Deployed(ctx, t.API, rancher.Namespace, rancher.Release)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	joining := engine.NamesOf(left.Joining)
	t.Engine.Joining = joining
	whole, _, err := t.Graph(ctx, "")
	if err != nil {
		return nil, err
	}
	resizes := t.kept.deployed.Version != ""
	f := &FollowUp{target: t, Graph: whole.Only(func(task step.Task) bool {
		return task.Key.Step == provider.KubernetesStep && task.Key.Part != upgradePathPart || slices.Contains(joining, task.Key.Node) ||
			task.Key.Part == engine.HolderPart || task.Key.Step == ScheduleStep || left.NewRoot && servesRoot(task.Key) ||
			resizes && task.Key == step.Key{Step: rancher.Release}
	})}
	for _, node := range left.Joining {
		f.Changes = append(f.Changes, step.Change{Action: step.Create, Subject: "node " + node.Name,
			Detail: "prepare it, with the add-ons' files and scripts, and add it as " + strings.Join(node.Roles, ", ")})
	}
	f.Changes = append(f.Changes, step.Change{Action: step.Update, Subject: "Kubernetes",
		Detail: "bring its services and the kubeconfigs up to date, with the settings that the cluster has now"})
	if t.Endpoint.FloatingIP != "" && left.Resizes {
		f.Changes = append(f.Changes, step.Change{Action: step.Update, Subject: "the floating address",
			Detail: "fit keepalived to the nodes"})
	}
	if left.NewRoot {
		f.Changes = append(f.Changes, step.Change{Action: step.Update, Subject: "the ingress's certificate",
			Detail: "issue it under the new root CA, and move the agents of Rancher's clusters to that"})
	}
	if t.Backups != nil {
		f.Changes = append(f.Changes, step.Change{Action: step.Update, Subject: "the scheduled backups",
			Detail: "fit them to the servers and their keys"})
	}
	if resizes {
		f.Changes = append(f.Changes, t.kept.change)
	}
	if driver, can := t.Engine.Driver.(engine.Resumer); can {
		unfinished, err := driver.Unfinished(ctx)
		if f.Changes = append(f.Changes, unfinished...); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// servesRoot picks the tasks that go by the root CA. None of them takes a chart's version or values from the configuration.
func servesRoot(key step.Key) bool {
	return key.Step == "ingress" || key.Step == "admin" || key == step.Key{Step: certmanager.Step, Part: renewalPart}
}

// RequireBundle refuses, ahead of the operation, an air-gapped cluster whose follow-up could not finish.
func (f *FollowUp) RequireBundle(ctx context.Context) error { return f.target.RequireWholeBundle(ctx) }

// A keptRancher holds a release to what is deployed, apart from the values that go with the number of workers.
type keptRancher struct {
	deployed helm.Summary
	change   step.Change
}

func (k *keptRancher) keep(release *helm.Release) {
	if k.deployed.Version == "" {
		return
	}
	configured := release.Values
	release.Chart.Version, release.Values = k.deployed.Version, maps.Clone(k.deployed.Values)
	k.change = step.Change{Action: step.Update, Subject: "Rancher", Detail: "fit its replicas to the nodes, with the version and the other values that it has now"}
	for _, key := range []string{"replicas", "antiAffinity"} {
		field := step.Field{Path: key}
		if value, set := release.Values[key]; set {
			field.From = fmt.Sprint(value)
		}
		delete(release.Values, key)
		if value, set := configured[key]; set && release.Values != nil {
			release.Values[key], field.To = value, fmt.Sprint(value)
		}
		if field.From != field.To {
			k.change.Fields = append(k.change.Fields, field)
		}
	}
}

// Tasks have no Prefetch, which would start at once, on a cluster that is about to change.
func (f *FollowUp) Tasks() []step.Task {
	tasks := slices.Clone(f.Graph.Tasks())
	for i := range tasks {
		tasks[i].Prefetch = nil
	}
	return tasks
}
