package move

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// atOnce bounds the questions to the managed clusters, which all go through one ingress.
const atOnce = 16

// agents is the stage that has Rancher redeploy every agent with the route that it offers now.
type agents struct {
	*Move
	record record
	// asked holds the IDs of the clusters that this run has asked Rancher to redeploy.
	asked []string
	// only, if set, picks the clusters.
	only func(managedCluster) bool
}

// An agent's lack is "" once it has come over.
type agent struct {
	managedCluster
	lack string
	// silent says that its cluster does not answer through Rancher.
	silent bool
}

// Observe looks into each cluster through its agent. Rancher's own conditions cannot tell an old agent from a new one.
func (a *agents) Observe(ctx context.Context) ([]agent, error) {
	clusters, err := a.movable(ctx, a.record)
	if a.only != nil {
		clusters = slices.DeleteFunc(clusters, func(c managedCluster) bool { return !a.only(c) })
	}
	if len(clusters) == 0 {
		return nil, err
	}
	s, err := a.standing(ctx)
	if err != nil {
		return nil, err
	}
	secrets, err := a.provisioningClusters(ctx)
	if err != nil {
		return nil, err
	}
	way, err := a.wayIn(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]agent, len(clusters))
	var group parallel.Group
	group.SetLimit(atOnce)
	for i, c := range clusters {
		group.Go(func() {
			pods, err := a.podsOf(ctx, way, c, secrets)
			if all[i] = (agent{c, lackOf(pods, s.offer.Route, a.goesPublic(s) && !s.offer.Strict), err != nil}); err != nil {
				all[i].lack = "it does not answer through Rancher: " + err.Error()
			} else if !c.connected() { // Rancher reaches the API of a cloud's cluster without the agent
				all[i].lack = cmp.Or(all[i].lack, "it is not connected")
			}
		})
	}
	group.Wait(ctx)
	return all, context.Cause(ctx)
}

func (m *Move) movable(ctx context.Context, r record) ([]managedCluster, error) {
	clusters, err := m.clusters(ctx)
	return slices.DeleteFunc(clusters, func(c managedCluster) bool { return slices.Contains(r.Reimported, c.Name) && !c.connected() }), err
}

func (a *agents) podsOf(ctx context.Context, way wayIn, c managedCluster, all []provisioningCluster) ([]corev1.Pod, error) {
	i := slices.IndexFunc(all, func(p provisioningCluster) bool {
		return p.Status.ClusterName == c.Name && p.Status.ClientSecretName != ""
	})
	if i < 0 {
		return nil, errors.New("there is no kubeconfig Secret for it")
	}
	secret, err := a.API.Secret(ctx, all[i].Namespace, all[i].Status.ClientSecretName)
	if secret == nil {
		return nil, cmp.Or(err, errors.New("its kubeconfig Secret is gone"))
	}
	token := string(secret.Data["token"])
	a.Hide(token)
	path := "/k8s/clusters/" + url.PathEscape(c.Name) + "/api/v1/namespaces/" + rancher.Namespace + "/pods?labelSelector=app%3Dcattle-cluster-agent"
	text, err := way.get(ctx, path, http.Header{"Authorization": {"Bearer " + token}})
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	err = json.Unmarshal(text, &pods)
	return pods.Items, err
}

// lackOf judges an answer that has come through one of these pods. If all have the route, then that works.
// A cluster may have its own setting for strictness, which matters only ahead of a public certificate.
func lackOf(pods []corev1.Pod, wanted rancher.Route, public bool) string {
	lack := "it has no pod"
	for _, pod := range pods {
		switch route := rancher.RouteOf(pod.Spec); {
		case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		case route.URL != wanted.URL || route.CAChecksum != wanted.CAChecksum:
			return "its pod " + pod.Name + " has the old URL or CA"
		case public && route.Strict:
			return "its pod " + pod.Name + " does not trust the public CAs"
		case !slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Ready }):
			return "its pod " + pod.Name + " does not run"
		default:
			lack = ""
		}
	}
	return lack
}

// due returns the agents to redeploy now. For another URL one goes first, since none can be called back from a
// URL that it does not reach.
func (a *agents) due(all []agent) []agent {
	if a.record.ChangesURL && !slices.ContainsFunc(all, func(one agent) bool { return one.lack == "" }) {
		all = all[:min(1, len(all))]
	}
	return slices.DeleteFunc(slices.Clone(all), func(one agent) bool {
		return one.lack == "" || one.Annotations[redeployAnnotation] == "true" || slices.Contains(a.asked, one.Name)
	})
}

func (a *agents) Diff(all []agent) (diff step.Diff, _ error) {
	for _, one := range a.due(all) {
		diff.Add(step.Update, "the agent of "+one.String(), "redeploy it")
	}
	for _, one := range slices.Backward(all) {
		if one.lack == "" {
			diff.Progress = append(diff.Progress, one.Name)
		} else {
			diff.Waiting = fmt.Sprintf("the agent of %s: %s", one, one.lack)
		}
	}
	return diff, nil
}

func (a *agents) Apply(ctx context.Context, all []agent) error {
	patch := kube.Patch{Type: types.MergePatchType, Data: fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, redeployAnnotation)}
	for _, one := range a.due(all) {
		ref := kube.Ref{APIVersion: "management.cattle.io/v3", Kind: "Cluster", Name: one.Name}
		if _, err := a.API.Patch(ctx, ref, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
		a.asked = append(a.asked, one.Name)
	}
	return nil
}

// Explain names every cluster that has not come over, with the way to go on without it.
func (a *agents) Explain(ctx context.Context) string {
	all, _ := a.Observe(ctx) // evidence is optional
	var lines []string
	for _, one := range all {
		if one.lack != "" {
			lines = append(lines, fmt.Sprintf("%s: %s. Read the log of its cattle-cluster-agent. To go on without it: %s", one, one.lack, one.leaveBehind()))
		}
	}
	return strings.Join(lines, "\n")
}

// AwaitAgents is the step that waits until the clusters with these IDs answer through this Rancher. It changes nothing.
func (m *Move) AwaitAgents(ids []string) step.Step {
	return step.New(awaited{&agents{Move: m, only: func(c managedCluster) bool { return slices.Contains(ids, c.Name) }}})
}

type awaited struct{ *agents }

func (a awaited) Diff(all []agent) (step.Diff, error) {
	diff, err := a.agents.Diff(all)
	diff.Changes = nil
	return diff, err
}
