package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle/bundletest"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

const hookedChart = `apiVersion: batch/v1
kind: Job
metadata: {name: farewell, annotations: {helm.sh/hook: post-delete}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: {{ .Values.image | quote }}}]}}}
`

const nightlyJob = `apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: %q}]}}}}}
`

func TestChartsAndManifestsComeFromABundle(t *testing.T) {
	api, site := kubetest.Start(t), bundletest.NewPublisher(t)
	image := func(name string) string { return site.Tag(name, site.Manifest("amd64", site.Layer(name))) }
	hook, nightly, extra := image("acme/hook:1"), image("acme/nightly:1"), image("acme/extra:1")
	packaged := t.TempDir()
	helm(t, "package", "--destination", packaged, kubetest.Files(t, map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: web, version: 1.2.3}", "values.yaml": "image: none", "templates/values.yaml": valuesChart, "templates/hook.yaml": hookedChart,
	}))
	helm(t, "repo", "index", packaged)
	for _, name := range []string{"index.yaml", "web-1.2.3.tgz"} {
		site.File("/"+name, user{dir: packaged}.read(t, name))
	}
	u := newUser(t, nil)
	u.write(t, "ca.pem", string(certs.Encode(site.Certificate())))
	u = u.with("SSL_CERT_FILE=" + filepath.Join(u.dir, "ca.pem"))
	chart := func(version string) string {
		return fmt.Sprintf("{id: web, use: helm, with: {chart: web, repository: %q, version: %q, values: {image: %q}}}", site.URL, version, hook)
	}
	manifest := func(url string) string { return fmt.Sprintf("{id: nightly, use: manifest, with: {url: %q}}", url) }
	url := site.File("/nightly.yaml", fmt.Sprintf(nightlyJob, nightly)) + "?token=hunter2"
	u.writeAddons(t, api, "far", chart("~1.2"), manifest(url))

	listed := u.run(t, 0, "bundle", "list", "--arch", "amd64,arm64").stdout
	for _, want := range []string{"chart web ~1.2 from " + site.URL, site.URL + "/nightly.yaml", "amd64 +" + hook, "arm64 +" + nightly} {
		require.Regexp(t, want, listed)
	}
	require.Contains(t, u.run(t, 1, "bundle", "create", "site.tar", "--arch", "arm64").stderr, hook+" is not published for linux/arm64")
	made := u.run(t, 0, "bundle", "create", "site.tar", "--image", extra).stdout
	require.Contains(t, made, "2 files, 3 images")
	require.Equal(t, made, u.run(t, 0, "bundle", "verify", "site.tar").stdout)
	require.NotContains(t, u.read(t, "site.tar"), "hunter2")
	require.Contains(t, u.run(t, 1, "bundle", "push", "site.tar").stderr, "registry.mirror")
	site.Requests()

	u.writeAddons(t, api, "far", chart("2.0.0"), manifest(site.URL+"/other.yaml"), `{id: first, use: manifest, with: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}]}}`)
	for _, said := range []string{u.run(t, 1, "up", "--bundle", "site.tar").stderr, u.run(t, 1, "check", "--bundle", "site.tar").stdout} {
		require.Regexp(t, `(?s)lacks chart web 2\.0\.0.*lacks https://\S+/other\.yaml`, said)
	}
	require.Empty(t, api.Kubectl(t, "get", "configmap", "first", "--ignore-not-found"))

	u.writeAddons(t, api, "far", chart("~1.2"), manifest(url))
	u.run(t, 2, "plan", "--bundle", "site.tar")
	require.Contains(t, u.run(t, 0, "up", "--bundle", "site.tar").stderr, "must pull its images by itself")
	u.run(t, 0, "plan", "--bundle", "site.tar")
	require.Contains(t, api.Kubectl(t, "get", "configmap/web", "cronjob/nightly", "-o", "name"), "cronjob")
	require.Empty(t, site.Requests())

	colleague := u
	colleague.dir, colleague.home = t.TempDir(), t.TempDir()
	for _, who := range []user{u, colleague} {
		who.writeAddons(t, api, "far", chart("~1.2"), manifest(url))
		require.Regexp(t, `(?s)air-gapped.*would download.*--bundle FILE.*--online`, who.run(t, 1, "up", "--yes").stderr)
		who.run(t, 0, "status")
	}
	require.Empty(t, site.Requests())
	require.Contains(t, u.run(t, 1, "up", "--online", "--bundle", "site.tar").stderr, "one of the two")
	require.Contains(t, u.run(t, 2, "plan", "--online").stdout, "- record of the air gap")
	u.run(t, 1, "plan")
	u.run(t, 0, "up", "--online")
	u.run(t, 0, "plan")
	require.NotEmpty(t, site.Requests())

	require.NoError(t, os.Truncate(filepath.Join(u.dir, "site.tar"), 9000))
	require.Contains(t, u.run(t, 1, "up", "--bundle", "site.tar").stderr, "cut short")
}

// The release is as a run with a bundle leaves it, and there is no record of the air gap.
func TestAnAirGappedRancherKeepsItsBundledCharts(t *testing.T) {
	api, site, u := kubetest.Start(t), bundletest.NewPublisher(t), newUser(t, nil)
	packaged := t.TempDir()
	helm(t, "package", "--destination", packaged, kubetest.Files(t, map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: rancher, version: 2.11.3}", "templates/values.yaml": valuesChart,
	}))
	helm(t, "repo", "index", packaged)
	for _, name := range []string{"index.yaml", "rancher-2.11.3.tgz"} {
		site.File("/"+name, user{dir: packaged}.read(t, name))
	}
	u.write(t, "ca.pem", string(certs.Encode(site.Certificate())))
	u = u.with("SSL_CERT_FILE=" + filepath.Join(u.dir, "ca.pem"))
	u.write(t, "own.pem", ownCertificate(t, "r.example.test"))
	configure := func(values string) {
		u.write(t, "bootstrap.yaml", fmt.Sprintf(`{clusters: {far: {kube_config: {path: %s},
  certificate: {cert_file: own.pem, key_file: own.pem, ca_file: own.pem},
  rancher: {hostname: r.example.test, ingress_class: nginx, repository: %q, version: 2.11.3, values: {%s}}}}}`,
			api.Kubeconfig, site.URL, values))
	}
	configure("useBundledSystemChart: true")
	u.run(t, 0, "up", "--until", "rancher")
	site.Requests()

	configure("")
	u.run(t, 0, "plan", "--until", "rancher")
	configure("replicas: 2")
	require.Regexp(t, `air-gapped, as Rancher's value.*would download`, u.run(t, 1, "up", "--yes", "--until", "rancher").stderr)
	require.Empty(t, site.Requests())
	require.Contains(t, u.run(t, 2, "plan", "--online", "--until", "rancher").stdout, "useBundledSystemChart")
}

// ownCertificate returns a certificate, its CA and its key.
func ownCertificate(t *testing.T, name string) string {
	chain, key, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
	require.NoError(t, err)
	return string(chain) + string(key)
}

func TestWithoutItsBundleAnAirGappedClusterIsReadAndNotChanged(t *testing.T) {
	api, u := kubetest.Start(t), newUser(t, nil)
	note := func(text string) string {
		return "{id: note, use: manifest, with: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {a: " + text + "}}]}}"
	}
	u.writeAddons(t, api, "far", note("first"))
	u.run(t, 0, "bundle", "create", "site.tar")
	u.run(t, 0, "up", "--bundle", "site.tar")
	require.Contains(t, u.run(t, 0, "up").stdout, "no changes")

	u.writeAddons(t, api, "far", note("second"))
	require.Regexp(t, `air-gapped.*would update ConfigMap`, u.run(t, 1, "up", "--yes").stderr)
	require.Equal(t, "first", api.Kubectl(t, "get", "configmap", "note", "-o", "jsonpath={.data.a}"))

	// The cluster's record counts, and not the older one in a folder.
	u.elsewhere(t).run(t, 0, "up", "--online", "--until", "kubernetes")
	u.run(t, 0, "up")
}
