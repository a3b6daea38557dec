package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	// DefaultRepository is where Rancher publishes the operator's charts.
	DefaultRepository = "https://charts.rancher.io"
	// RancherLine is the only one that both engines run and whose operator has the full resource set. Its charts are numbered chartLine.
	RancherLine = "2.11"
	chartLine   = 106

	operatorNamespace = "cattle-resources-system"
	operatorChart     = "rancher-backup"
	crdChart          = "rancher-backup-crd"
	// volumeSize only has to match between the volume and its claim. Nothing enforces it on a folder.
	volumeSize = "2Gi"
)

func (m *Migration) release(s *Side, chart, version string) *helm.Release {
	return &helm.Release{API: s.API, Downloads: s.Downloads, Namespace: operatorNamespace, Name: chart, Owner: name, Wait: true,
		Chart: helm.Chart{Name: chart, Repository: m.Repository, Version: version}}
}

// ChooseOperator returns the newest version whose chart says that it fits, as Rancher's catalogue would. Both charts have then been downloaded.
func (m *Migration) ChooseOperator(ctx context.Context, rancherVersion, kubernetesVersion string) (string, error) {
	const hint = "This machine must reach that repository. Name a mirror with --operator-repository."
	chart := m.release(m.Old, operatorChart, "").Chart
	offered, err := chart.Releases(ctx, m.Old.Downloads)
	if err != nil {
		return "", fail.Hint(fmt.Errorf("%s: %w", chart, err), hint)
	}
	var candidates []*semver.Version
	for _, release := range offered {
		// A release candidate is numbered like 106.0.5+up7.0.4-rc.1, which is no prerelease to Helm.
		if v, err := semver.NewVersion(release.Version); err == nil && v.Major() == chartLine && !strings.Contains(release.Version, "-") {
			candidates = append(candidates, v)
		}
	}
	slices.SortFunc(candidates, func(a, b *semver.Version) int { return b.Compare(a) })
	for _, v := range candidates {
		files, err := m.release(m.Old, operatorChart, v.Original()).ChartFiles(ctx)
		if err != nil {
			return "", err
		}
		var about struct{ Annotations map[string]string }
		if yaml.Unmarshal([]byte(files["Chart.yaml"]), &about) == nil && fits(about.Annotations["catalog.cattle.io/rancher-version"], rancherVersion) &&
			fits(about.Annotations["catalog.cattle.io/kube-version"], kubernetesVersion) {
			_, err := m.release(m.Old, crdChart, v.Original()).ChartFiles(ctx)
			return v.Original(), err
		}
	}
	return "", fail.Hint(fmt.Errorf("no version of the %s is for Rancher %s on Kubernetes %s", chart, rancherVersion, kubernetesVersion),
		"Check the repository. A mirror must have a version %d.x of %s and of %s.", chartLine, operatorChart, crdChart)
}

func fits(allowed, version string) bool {
	constraint, err := semver.NewConstraint(allowed)
	v, versionErr := config.ParseVersion(version)
	return err == nil && versionErr == nil && constraint.Check(v.Release())
}

// requireNoOperator refuses someone else's. Two would both work on every Backup, and their charts have the same objects.
func (s *Side) requireNoOperator(ctx context.Context) error {
	kinds, err := s.API.Get(ctx, definition("backups."+resources.Group))
	if kinds == nil || kinds.GetDeletionTimestamp() != nil {
		return err
	}
	if ours, err := helm.Find(ctx, s.API, operatorNamespace, crdChart, name); ours != nil || err != nil {
		return err
	}
	return fail.Hint(errors.New(s.Name+" has Rancher's backup operator already, and the migration needs one with its own storage"),
		"Save its values, its Backups and any files on its volume. Then run `helm uninstall -n %s %s %s`, and install it on the new cluster afterwards.",
		operatorNamespace, operatorChart, crdChart)
}

type operatorValues struct {
	Persistence struct {
		Enabled    bool   `json:"enabled"`
		VolumeName string `json:"volumeName"`
		Size       string `json:"size"`
	} `json:"persistence"`
	NodeSelector map[string]string   `json:"nodeSelector"`
	Tolerations  []corev1.Toleration `json:"tolerations"`
	Global       struct {
		Cattle struct {
			Registry string `json:"systemDefaultRegistry"`
		} `json:"cattle"`
	} `json:"global"`
}

// installOperator pins it to the node with the folder, whatever that node's taints.
func (m *Migration) installOperator(s *Side) []step.Task {
	values := operatorValues{NodeSelector: map[string]string{corev1.LabelHostname: s.Folder.Node},
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	values.Persistence.Enabled, values.Persistence.VolumeName, values.Persistence.Size = true, name, volumeSize
	values.Global.Cattle.Registry = s.Registry
	operator := m.release(s, operatorChart, m.Record.Operator)
	settings, _ := config.SettingsFrom(values) // plain values always encode
	operator.Values, _ = settings.Values()
	operator.KnownValues = []string{"nodeSelector"}
	return s.inOrder("operator", part{"volume", step.New(s.volume())},
		part{"CRDs", step.New(m.release(s, crdChart, m.Record.Operator))}, part{"release", step.New(operator)})
}

type part struct {
	name string
	step step.Step
}

func (s *Side) inOrder(id string, parts ...part) []step.Task {
	groups := make([][]step.Task, len(parts))
	for i, p := range parts {
		groups[i] = []step.Task{{Key: step.Key{Step: id, Part: s.in(p.name)}, Step: p.step}}
	}
	return step.InOrder(groups...)
}

var volumeRef = kube.Ref{APIVersion: "v1", Kind: "PersistentVolume", Name: name}

// volume is a hostPath without a type: RKE's kubelet runs in a container, where it would not find the folder.
func (s *Side) volume() action {
	return action{observe: func(ctx context.Context) (diff step.Diff, _ error) {
		live, err := s.API.Get(ctx, volumeRef)
		switch {
		case live == nil:
			diff.Add(step.Create, s.in(volumeRef.String()), "%s on %s", s.Folder.Path, s.Folder.Node)
		case live.GetDeletionTimestamp() != nil:
			diff.Waiting = "the volume of an earlier attempt to go"
		}
		return diff, err
	}, apply: func(ctx context.Context) error {
		client, err := s.API.Clientset(ctx)
		if err != nil {
			return err
		}
		if err := s.Folder.create(ctx); err != nil {
			return err
		}
		_, err = client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: corev1.PersistentVolumeSpec{
				PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: s.Folder.Path}},
				Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(volumeSize)},
				AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				ClaimRef:               &corev1.ObjectReference{Namespace: operatorNamespace, Name: name},
			}}, metav1.CreateOptions{})
		return err
	}}
}

// removeOperator leaves only the empty namespace, which could not finish terminating while Rancher's aggregated API is down.
// The volume goes only after the operator's pod, so nothing writes the file again.
func (s *Side) removeOperator() []step.Task {
	const hook = operatorChart + "-patch-sa"
	const rbac = "rbac.authorization.k8s.io/v1"
	return s.inOrder("tidy",
		part{"release", step.New(s.uninstall(operatorChart,
			kube.Ref{APIVersion: "batch/v1", Kind: "Job", Namespace: operatorNamespace, Name: hook},
			kube.Ref{APIVersion: "v1", Kind: "ServiceAccount", Namespace: operatorNamespace, Name: hook},
			kube.Ref{APIVersion: rbac, Kind: "ClusterRoleBinding", Name: hook}, kube.Ref{APIVersion: rbac, Kind: "ClusterRole", Name: hook}))},
		part{"volume", step.New(s.remove(volumeRef))},
		part{"file", step.New(s.removeFolder())},
		part{"key", step.New(s.remove(kube.Ref{APIVersion: "v1", Kind: "Secret", Namespace: operatorNamespace, Name: name}))},
		part{"CRDs", step.New(s.uninstall(crdChart))})
}

// uninstall also deletes the hooks of an install that was cut off, which Helm leaves.
func (s *Side) uninstall(chart string, hooks ...kube.Ref) action {
	var found *helm.Installed
	return action{observe: func(ctx context.Context) (diff step.Diff, err error) {
		if found, err = helm.Find(ctx, s.API, operatorNamespace, chart, name); found != nil {
			diff.Add(step.Delete, s.in(found.String()), "")
		}
		return diff, err
	}, apply: func(ctx context.Context) error {
		for _, ref := range hooks {
			if live, err := s.API.Get(ctx, ref); err != nil {
				return err
			} else if live != nil {
				if err := s.API.Delete(ctx, live); err != nil {
					return err
				}
			}
		}
		return found.Uninstall(ctx, true)
	}}
}

func (s *Side) remove(ref kube.Ref) action {
	var live *unstructured.Unstructured
	return action{observe: func(ctx context.Context) (diff step.Diff, err error) {
		switch live, err = s.API.Get(ctx, ref); {
		case live == nil:
		case live.GetDeletionTimestamp() != nil:
			diff.Waiting = s.in(ref.String()) + " to go"
		default:
			diff.Add(step.Delete, s.in(ref.String()), "")
		}
		return diff, err
	}, apply: func(ctx context.Context) error { return s.API.Delete(ctx, live) }}
}

func (s *Side) removeFolder() action {
	return action{observe: func(ctx context.Context) (diff step.Diff, _ error) {
		exists, err := s.Folder.exists(ctx)
		if exists {
			diff.Add(step.Delete, s.Folder.Path+" on "+s.Folder.Node, "")
		}
		return diff, err
	}, apply: s.Folder.remove}
}
