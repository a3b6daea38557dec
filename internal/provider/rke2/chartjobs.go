package rke2

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// A change reaches a bundled chart in stages, and until the last the old pods look ready. RKE2 applies a manifest
// within 15 seconds, and notes its checksum in an Addon. Its Helm controller copies the HelmChart's content and the
// HelmChartConfig's values to where the Job reads them, and replaces the Job. The Job upgrades the release.
// The stages are read in that order, so that no change slips between two reads.

const chartLabel = "helmcharts.helm.cattle.io/chart"

// liveCharts is what the API says about the bundled charts.
type liveCharts struct {
	// applied has the checksum of each manifest, by its name.
	applied map[string]string
	configs map[string]chartConfig
	bundled []helmChart
	// behind is the first chart whose Job is not done, or "".
	behind string
}

type addon struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ Checksum string }
}

type helmChart struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ ChartContent string }
}

// isBundled is false for a user's HelmChart, and for one that the controller has no Job to install for.
func (c helmChart) isBundled() bool {
	_, unmanaged := c.Metadata.Annotations["helmcharts.helm.cattle.io/unmanaged"]
	return c.Metadata.Annotations["helm.cattle.io/chart-url"] != "" && c.Spec.ChartContent != "" &&
		!unmanaged && c.Metadata.DeletionTimestamp == nil
}

func (l *liveCharts) has(chart string) bool {
	return slices.ContainsFunc(l.bundled, func(c helmChart) bool { return c.Metadata.Name == chart })
}

// listSystem lists a resource in kube-system. One that RKE2 has not defined yet has no items.
func listSystem[T any](ctx context.Context, api *kube.Cluster, group, resource string, refine ...func(*rest.Request)) ([]T, error) {
	clients, err := api.Clientset(ctx)
	if err != nil {
		return nil, err
	}
	request := clients.CoreV1().RESTClient().Get().AbsPath(group, "namespaces", metav1.NamespaceSystem, resource).
		SetHeader("Accept", "application/json")
	for _, f := range refine {
		f(request)
	}
	result := request.Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, kube.Classify(err)
	}
	text, _ := result.Raw()
	var list struct{ Items []T }
	err = json.Unmarshal(text, &list)
	return list.Items, err
}

func readCharts(ctx context.Context, api *kube.Cluster) (*liveCharts, error) {
	addons, err := listSystem[addon](ctx, api, "/apis/k3s.cattle.io/v1", "addons")
	if err != nil {
		return nil, err
	}
	live := &liveCharts{applied: map[string]string{}, configs: map[string]chartConfig{}}
	for _, a := range addons {
		live.applied[a.Metadata.Name] = a.Spec.Checksum
	}
	err = parallel.Together(ctx, func(ctx context.Context) error {
		charts, err := listSystem[helmChart](ctx, api, "/apis/helm.cattle.io/v1", "helmcharts")
		live.bundled = slices.DeleteFunc(charts, func(c helmChart) bool { return !c.isBundled() })
		return err
	}, func(ctx context.Context) error {
		configs, err := listSystem[chartConfig](ctx, api, "/apis/helm.cattle.io/v1", "helmchartconfigs")
		for _, c := range configs {
			live.configs[c.Metadata.Name] = c
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return live, nil
}

// unappliedManifest names one of ours, or of a bundled chart, that RKE2 has applied as no server has it.
func (o *observation) unappliedManifest() string {
	if o.live == nil {
		return ""
	}
	names := []string{"bootstrap-charts", "bootstrap-ingress"}
	for _, chart := range o.live.bundled {
		names = append(names, chart.Metadata.Name)
	}
	for _, name := range names {
		var digests []string
		for _, m := range o.machines.servers() {
			digests = append(digests, m.seen.Pairs("manifest")[name]...)
		}
		if len(digests) > 0 && !slices.Contains(digests, o.live.applied[name]) {
			return "RKE2 to apply " + manifestsDir + "/" + name + ".yaml, as it does at the latest when a server restarts"
		}
	}
	return ""
}

// unfinished says what the first chart that is not installed as it should be is waiting for, or "".
func (l *liveCharts) unfinished(ctx context.Context, api *kube.Cluster) (string, error) {
	lacks, err := parallel.Each(ctx, l.bundled, func(ctx context.Context, chart helmChart) (string, error) {
		name := chart.Metadata.Name
		job := kube.Ref{APIVersion: "batch/v1", Kind: "Job", Namespace: metav1.NamespaceSystem, Name: "helm-install-" + name}
		started, err := l.handedToJob(ctx, api, chart)
		if err != nil {
			return "", err
		}
		var live *unstructured.Unstructured
		var status string
		err = parallel.Together(ctx,
			func(ctx context.Context) (err error) { live, err = api.Get(ctx, job); return err },
			func(ctx context.Context) (err error) { status, err = releaseStatus(ctx, api, name); return err })
		switch {
		case err != nil:
			return "", err
		case !started || live == nil || isSuspended(live):
			return "RKE2 to start the Job " + job.Name, nil
		case kube.Unready(live) != "":
			return kube.Unready(live), nil
		case status != "" && status != "deployed": // a Job that tries a failed release again succeeds whatever comes of it
			return fmt.Sprintf("the release %s, which is %s (`kubectl -n kube-system logs job/%s` says why)", name, status, job.Name), nil
		}
		return "", nil
	})
	if i := slices.IndexFunc(lacks, func(lack string) bool { return lack != "" }); i >= 0 {
		l.behind = l.bundled[i].Metadata.Name
	}
	return cmp.Or(lacks...), err
}

// isSuspended tells the old Job, which is complete, from the new one: the controller suspends it before it writes the values.
func isSuspended(job *unstructured.Unstructured) bool {
	suspended, _, _ := unstructured.NestedBool(job.Object, "spec", "suspend")
	return suspended
}

// handedToJob reports whether the controller has seen the chart's present content and values.
func (l *liveCharts) handedToJob(ctx context.Context, api *kube.Cluster, chart helmChart) (bool, error) {
	clients, err := api.Clientset(ctx)
	if err != nil {
		return false, err
	}
	name := chart.Metadata.Name
	var secret *corev1.Secret
	var content *corev1.ConfigMap
	err = parallel.Together(ctx, func(ctx context.Context) (err error) {
		secret, err = api.Secret(ctx, metav1.NamespaceSystem, "chart-values-"+name)
		return err
	}, func(ctx context.Context) (err error) {
		configMaps := clients.CoreV1().ConfigMaps(metav1.NamespaceSystem)
		content, err = kube.IfExists(configMaps.Get(ctx, "chart-content-"+name, metav1.GetOptions{}))
		return err
	})
	if secret == nil || content == nil {
		return false, err
	}
	// The second key is that of older releases.
	given := string(secret.Data["HelmChartConfigValuesContent"]) + string(secret.Data["values-10_HelmChartConfig.yaml"])
	return given == l.configs[name].Spec.ValuesContent && content.Data[name+".tgz.base64"] == chart.Spec.ChartContent, nil
}

// releaseStatus is that of the newest revision, or "". It reads only labels, since each revision holds the whole chart.
func releaseStatus(ctx context.Context, api *kube.Cluster, name string) (string, error) {
	revisions, err := listSystem[metav1.PartialObjectMetadata](ctx, api, "/api/v1", "secrets", func(request *rest.Request) {
		request.Param("labelSelector", "owner=helm,name="+name).
			SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1")
	})
	newest, status := 0, ""
	for _, revision := range revisions {
		if number, _ := strconv.Atoi(revision.Labels["version"]); number > newest {
			newest, status = number, revision.Labels["status"]
		}
	}
	return status, err
}

// unreadyNetwork passes over a DaemonSet that is not there: no Node is Ready without its plugin.
func unreadyNetwork(ctx context.Context, api *kube.Cluster, chart string, nodes int) (string, error) {
	place, bundled := networkDaemonSets[chart]
	if !bundled {
		return "", nil
	}
	set, err := api.Get(ctx, kube.Ref{APIVersion: "apps/v1", Kind: "DaemonSet", Namespace: place[0], Name: place[1]})
	if set == nil {
		return "", err
	}
	// It also counts such Nodes as a virtual kubelet's, where it never runs.
	wanted, _, _ := unstructured.NestedInt64(set.Object, "status", "desiredNumberScheduled")
	err = unstructured.SetNestedField(set.Object, min(wanted, int64(nodes)), "status", "desiredNumberScheduled")
	return kube.Unready(set), err
}

// explainPods puts the log of a chart's Job first.
func (o *observation) explainPods(ctx context.Context, api *kube.Cluster) string {
	var job string
	if o.live != nil && o.live.behind != "" {
		job = api.Explain(ctx, metav1.NamespaceSystem, chartLabel+"="+o.live.behind)
	}
	all := []values{o.ingressValues}
	for _, v := range o.chartValues {
		all = append(all, v)
	}
	return maskOf(all...).Text(strings.TrimSpace(job + "\n" + api.Explain(ctx, metav1.NamespaceSystem, "!"+chartLabel)))
}
