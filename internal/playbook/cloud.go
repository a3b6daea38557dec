package playbook

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/cloud/clouds"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/localfile"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// The tasks that ask the cloud for the cluster, and for the way into it.
var (
	provisionKey  = step.Key{Step: kubernetesStep, Part: "cloud"}
	kubeconfigKey = step.Key{Step: kubernetesStep, Part: "kubeconfig"}
)

func (t *Target) wireCloud() {
	provider, _ := clouds.Named(t.Provider) // the configuration and Retiring have checked the name
	t.Hosted = &cloud.Hosted{Provider: provider, Config: t.Cluster, State: t.State, Client: cloud.NewClient(t.Downloads.HTTP.Transport), Hide: t.around.Hide}
	t.API = kube.New(t.Hosted.RESTConfig)
}

func (b *builder) cloud(_ context.Context, e entry) ([]step.Task, error) {
	tasks := inOrder(b.provisioning(), []step.Task{{Key: e.name, Step: step.New(cloud.Nodes{Hosted: b.Hosted, API: b.API}), Patience: time.Duration(b.ReadyTimeout)}})
	if b.Rancher == nil {
		return tasks, nil
	}
	return inOrder(tasks, e.part("upgrade path", step.New(upgradePath{b.Cluster, b.API}))), nil
}

// provisioning writes the kubeconfig before the nodes are awaited: it is how a user finds out why they are not Ready.
func (t *Target) provisioning() []step.Task {
	return inOrder([]step.Task{{Key: provisionKey, Step: step.New(cloud.Provision{Hosted: t.Hosted}), Patience: cloud.Patience, Pace: cloud.Pace}}, t.kubeconfigTask())
}

func (t *Target) kubeconfigTask() []step.Task {
	return []step.Task{{Key: kubeconfigKey, Step: step.New(localfile.Files(t.cloudKubeconfig)), Patience: time.Duration(t.ReadyTimeout)}}
}

// KubeconfigGraph writes a cloud cluster's kubeconfig, and does nothing else.
func (t *Target) KubeconfigGraph() (*step.Graph, error) { return step.NewGraph(t.kubeconfigTask()) }

func (t *Target) cloudKubeconfig(ctx context.Context) ([]localfile.File, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, err := t.Hosted.Kubeconfig(ctx, program)
	return []localfile.File{{Path: t.KubeconfigPath(), Content: text, Mode: 0o600, Mark: "name: " + t.Name + "\n"}}, err
}

// KubeconfigPath is in the fleet's folder for a member of one, and otherwise in the working directory.
func (t *Target) KubeconfigPath() string {
	if t.Fleet != nil {
		return MemberFile(string(t.Fleet.OutputDir), KubeconfigFile, t.Number)
	}
	return t.State.KubeconfigPath()
}

// checkStateKind keeps one folder from holding two clusters: destroying either would lose the other's keys or owner.
func (t *Target) checkStateKind() error {
	whose := t.otherEngine()
	if _, err := os.Stat(t.State.Path(state.Cloud)); err == nil && t.Engine != nil {
		whose = "a cloud"
	}
	if whose == "" || t.Provider == config.ProviderExisting {
		return nil
	}
	return fail.Hint(fmt.Errorf("%s belongs to a cluster built with %s, and provider %s needs a new cluster", t.State.Root(), whose, t.Provider),
		"Give the new cluster another name, or put the entry back and destroy the old one first.")
}

// BeforeLock returns the part of a graph that has to run without the remote lock, or nil. The lock is kept in the cluster,
// which may not exist yet, or may be reachable only after a change of its settings.
func (t *Target) BeforeLock(ctx context.Context, graph *step.Graph) (*step.Graph, error) {
	const answerTime = 15 * time.Second
	if !slices.ContainsFunc(graph.Tasks(), func(task step.Task) bool { return task.Key == provisionKey }) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	if _, err := t.API.Identity(ctx); err == nil {
		return nil, nil
	}
	return step.NewGraph(append(t.provisioning(), step.Task{Key: step.Key{Step: kubernetesStep, Part: "api"}, Needs: []step.Key{provisionKey},
		Step: step.New(cloud.Answering{API: t.API}), Patience: time.Duration(t.ReadyTimeout)}))
}

// Retiring returns a cloud cluster where its record has it, whatever the file says by now.
func (t *Target) Retiring() (*Target, error) {
	record, err := cloud.ReadRecord(t.State)
	if err = errors.Join(err, t.checkStateKind()); err != nil || record == nil || t.Hosted == nil {
		return t, err
	}
	if _, known := clouds.Named(record.Provider); !known {
		return nil, fail.Hint(fmt.Errorf("%s names the provider %s, which this bootstrap does not have", t.State.Path(state.Cloud), record.Provider), "Use the bootstrap that wrote it.")
	}
	other, cluster := *t, *t.Cluster
	cluster.Provider, cluster.KubernetesVersion, cluster.Cloud = record.Provider, "", config.Cloud{Project: record.Project, Location: record.Location}
	other.Cluster = &cluster
	other.wire()
	return &other, nil
}

// Removal is the graph that takes a cluster out of its Rancher and then, if it is a cloud's, removes what bootstrap created there.
func (t *Target) Removal() (*step.Graph, error) {
	var deregister, remove []step.Task
	if t.ManagedBy != nil {
		deregister = []step.Task{{Key: step.Key{Step: ImportStep}, Step: t.Deregistration(t.ManagedBy)}}
	}
	if t.Hosted != nil {
		remove = []step.Task{{Key: step.Key{Step: "destroy"}, Step: step.New(&cloud.Removal{Hosted: t.Hosted}), Patience: cloud.Patience, Pace: cloud.Pace}}
	}
	return step.NewGraph(inOrder(deregister, remove))
}

// Forgetting is the change that Forget makes, or none if the directory remembers no cluster.
func (t *Target) Forgetting() step.Results {
	if _, err := os.Stat(t.State.Path(state.Cloud)); err != nil || t.Hosted == nil {
		return nil
	}
	return step.Results{{Key: step.Key{Step: "state"}, Changes: []step.Change{{Action: step.Delete, Subject: t.State.Root(),
		Detail: "with any keys and passwords in it, and the kubeconfig", Confirm: "bootstrap forgets the cluster"}}}}
}

// Forget deletes the files of a cloud cluster that has been removed. The state goes last, since it is what finds the others.
func (t *Target) Forget() error {
	if t.Forgetting() == nil {
		return nil
	}
	paths := []string{t.KubeconfigPath()}
	if t.Fleet != nil {
		paths = append(paths, MemberFile(string(t.Fleet.OutputDir), ExternalIPsFile, t.Number), MemberFile(string(t.Fleet.OutputDir), FlagsFile, t.Number))
	}
	for _, path := range append(paths, t.State.Root()) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}
