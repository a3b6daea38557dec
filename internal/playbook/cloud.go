package playbook

import (
	"context"
	"os"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/cloud/clouds"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/localfile"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// The tasks that ask the cloud for the cluster, and for the way into it.
var (
	provisionKey  = step.Key{Step: kubernetesStep, Part: "cloud"}
	kubeconfigKey = step.Key{Step: kubernetesStep, Part: "kubeconfig"}
)

func (t *Target) wireCloud() {
	provider, _ := clouds.Named(t.Provider) // the configuration and Retiring have checked the name
	t.Hosted = &cloud.Hosted{Provider: provider, Config: t.Cluster, State: t.State, WorkingDir: t.around.WorkingDir,
		Client: cloud.NewClient(t.Downloads.HTTP.Transport), Hide: t.around.Hide}
	t.API = kube.New(t.Hosted.RESTConfig)
}

func (b *builder) cloud(_ context.Context, e entry) ([]step.Task, error) {
	tasks := inOrder(b.provisioning(), []step.Task{{Key: e.name, Step: step.New(cloud.Nodes{Hosted: b.Hosted, API: b.API}), Patience: time.Duration(b.ReadyTimeout)}})
	return b.thenUpgradePath(e, tasks), nil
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
