package lifecycle

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// A Running cluster is one that is taken over by what its nodes hold.
type Running struct {
	*engine.Discovery
	provider string
	// path is where its configuration will be saved.
	path string
}

// Discover reads the cluster on t's nodes, which need not be all of its members. It writes nothing.
func Discover(ctx context.Context, t *cluster.Target, path string) (*Running, error) {
	found, err := t.Engine.Driver.(engine.Discoverer).Discover(ctx, t.Host)
	if err != nil {
		return nil, err
	}
	for _, secret := range found.Secrets {
		t.Hide(secret)
	}
	return &Running{found, t.Provider, path}, t.Engine.Expect(ctx, found.Identity)
}

// Describe is Predecessor.Describe for a running cluster. The engine's settings still have their secrets in them.
func (r *Running) Describe(initFile []byte) (*Description, error) {
	d, c, err := newDescription(initFile, r.provider)
	if err != nil {
		return nil, err
	}
	c.setNodes(r.Nodes, true)
	c.KubernetesVersion, c.Own = r.Version, map[string]map[string]any{r.provider: r.Settings}
	return d, nil
}

// Store writes the state directory, and moves the secrets out of the Description.
func (r *Running) Store(ctx context.Context, t *cluster.Target, d *Description) error {
	if err := t.State.Write(t.Engine.Traits().StateFile, r.StateText); err != nil {
		return err
	}
	if err := pullQuietly(ctx, t); err != nil {
		return err
	}
	_, err := r.refer(r.provider, d.Clusters[t.Name].Own[r.provider], kube.NewMask())
	return err
}

// DescribeCharts adds cert-manager and Rancher to the Description. A non-nil obstacle says why they cannot be.
func (r *Running) DescribeCharts(ctx context.Context, t *cluster.Target, d *Description) (obstacle, err error) {
	t = t.With(t.Hosts) // for the credentials that are stored by now
	c := d.Clusters[t.Name]
	server, issuer, err := charts(ctx, t)
	if err != nil {
		return nil, err
	}
	if server.Version == "" {
		ref := kube.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: rancher.Namespace, Name: rancher.Release}
		if live, err := t.API.Get(ctx, ref); err != nil {
			return nil, err
		} else if live != nil {
			return fmt.Errorf("%s is of no Helm release named %s whose status is deployed", ref, rancher.Release), nil
		}
	}
	for _, name := range []string{server.Name, issuer.Name} {
		if keeper := r.KeptReleases[name]; keeper != "" {
			return fmt.Errorf("%s installs the release %s, and would undo a change to it", keeper, name), nil
		}
	}
	if server.Version != "" {
		if c.Certificate, err = describeOwnIngress(ctx, t, filepath.Dir(r.path)); err != nil {
			return nil, err
		}
		if where := t.IngressSecret(); c.Certificate == nil || server.Values["tls"] == "external" {
			return fmt.Errorf("the Ingress of Rancher does not serve the Secret %s/%s", where.Namespace, where.Name), nil
		}
		if c.Rancher, err = describeRancher(ctx, t, server); err != nil {
			return nil, err
		}
	}
	if issuer.Version != "" {
		ours := certmanager.ValuesFor(issuer.Version)
		if facts, _ := t.Provided.Facts(); c.Certificate != nil && c.Certificate.Issuer != nil && facts.IngressClass == "nginx" {
			ours = ours.ForNginx(issuer.Version) // as the playbook has it wherever a challenge may come
		}
		c.CertManager, err = describeChart(issuer, ours)
	}
	for name, chart := range map[string]*describedChart{certmanager.Namespace: c.CertManager, rancher.Release: c.Rancher} {
		if chart != nil && err == nil {
			mask := kube.NewMask()
			mask.AddValues(chart.Values)
			_, err = r.refer(name, chart.Values, mask)
		}
	}
	return nil, err
}

// describeOwnIngress names the issuer of a certificate that cert-manager renews, and keeps a copy of any other.
func describeOwnIngress(ctx context.Context, t *cluster.Target, folder string) (*describedCertificate, error) {
	where := t.IngressSecret()
	live, err := t.API.Get(ctx, kube.Ref{APIVersion: cmapi.SchemeGroupVersion.String(), Kind: cmapi.CertificateKind, Namespace: where.Namespace, Name: where.Name})
	if err != nil {
		return nil, err
	} else if live == nil {
		return describeCertificate(ctx, t, folder)
	}
	described := &describedCertificate{IngressOnly: true}
	described.DNSNames, _, _ = unstructured.NestedStringSlice(live.Object, "spec", "dnsNames")
	described.IPAddresses, _, _ = unstructured.NestedStringSlice(live.Object, "spec", "ipAddresses")
	described.Issuer, _, _ = unstructured.NestedStringMap(live.Object, "spec", "issuerRef")
	return described, nil
}

// DropCharts leaves cert-manager and Rancher to whoever installed them.
func (d *Description) DropCharts() {
	for _, c := range d.Clusters {
		c.Certificate, c.CertManager, c.Rancher = nil, nil, nil
	}
}

// Pins are the versions that the Description names. They run together, whether or not the catalogue says that they fit.
func (d *Description) Pins(_, name string) (config.Pins, error) {
	c := d.Clusters[name]
	pins := config.Pins{Kubernetes: c.KubernetesVersion}
	if c.CertManager != nil {
		pins.CertManager = c.CertManager.Version
	}
	if c.Rancher != nil {
		pins.Rancher = c.Rancher.Version
	}
	return pins, nil
}

// TryKubernetes plans the step that builds Kubernetes, and says what the first `up` would ask about or fail at.
func TryKubernetes(ctx context.Context, graph *step.Graph) error {
	return firstDisturbance(ctx, graph, func(key step.Key) bool { return key == step.Key{Step: provider.KubernetesStep} })
}

// TryCharts is TryKubernetes for the certificate, cert-manager and Rancher, which must also be seen to work.
func TryCharts(ctx context.Context, graph *step.Graph) error {
	steps := []string{"certificate", "ingress", certmanager.Step, "tls-order", "rancher", "admin"}
	return firstDisturbance(ctx, graph, func(key step.Key) bool { return slices.Contains(steps, key.Step) })
}

func firstDisturbance(ctx context.Context, graph *step.Graph, includes func(step.Key) bool) error {
	planned := step.Plan(step.Quietly(ctx), graph.Only(func(task step.Task) bool { return includes(task.Key) }))
	for _, result := range planned {
		for _, change := range result.Changes {
			// Undoing an edit to a chart's Deployment asks nothing, and restarts its pods all the same.
			if change.Confirm != "" || result.Key.Step != provider.KubernetesStep && change.Action != step.Create {
				return fail.Hint(fmt.Errorf("the first `up` would change %s: %s", change.Subject, summaryOf(change)),
					"If something has changed the cluster just now, run this again.")
			}
		}
	}
	for _, result := range planned {
		switch {
		case result.Err != nil:
			return result.Err
		case result.Key.Step == provider.KubernetesStep, result.Key.Step == certmanager.Step: // one that is absent gets installed
		case result.Outcome == step.Deferred:
			return fmt.Errorf("the step %s cannot read its objects", result.Key)
		case result.Waiting != "":
			return fmt.Errorf("the first `up` would wait for %s", result.Waiting)
		}
	}
	return nil
}

// summaryOf leaves out the values, which may be secret.
func summaryOf(change step.Change) string {
	parts := []string{change.Detail}
	for _, field := range change.Fields {
		parts = append(parts, field.Path)
	}
	return strings.Join(slices.DeleteFunc(append(parts, change.Confirm), func(part string) bool { return part == "" }), "; ")
}

var notInFileName = regexp.MustCompile(`[^\w.-]`)

// refer replaces each secret in value by a reference to a file, whose name comes from its path. The files are the user's
// input and no state, so they lie beside the configuration. Text that looks like a reference goes the same way, and so stays text.
func (r *Running) refer(path string, value any, mask *kube.Mask) (_ any, err error) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if value[key], err = r.refer(path+"."+key, value[key], mask); err != nil {
				return nil, err
			}
		}
	case []any:
		for i := range value {
			if value[i], err = r.refer(path+"."+strconv.Itoa(i), value[i], mask); err != nil {
				return nil, err
			}
		}
	case string:
		if slices.Contains(r.Secrets, value) || mask.Text(value) != value || config.LooksLikeReference(value) {
			return r.keepSecret(notInFileName.ReplaceAllString(path, "_"), value)
		}
	}
	return value, nil
}

func (r *Running) keepSecret(name, secret string) (reference string, _ error) {
	folder := strings.TrimSuffix(r.path, filepath.Ext(r.path)) + ".secrets"
	if err := state.CreatePrivate(folder); err != nil {
		return "", err
	}
	note := "the secrets among the settings are in " + filepath.Base(folder) + "/, which is hidden from git and in no backup. Keep a copy"
	if !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
	return "file::" + filepath.Base(folder) + "/" + name, state.WriteFile(filepath.Join(folder, name), []byte(secret))
}
