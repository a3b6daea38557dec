package migrate_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/migrate"
	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/backupsim"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
	"github.com/bootstrap-k8s/bootstrap/lab/ranchersim"
)

const operatorNamespace = "cattle-resources-system"

// localShell runs a node's scripts on the test's own folders.
type localShell struct{}

func (localShell) Run(ctx context.Context, c ssh.Command) (ssh.Result, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", c.Script)
	for name, value := range c.Env {
		cmd.Env = append(cmd.Environ(), name+"="+value)
	}
	output, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = &ssh.ExitError{Code: exit.ExitCode(), Stderr: string(exit.Stderr)}
	}
	return ssh.Result{Stdout: output}, err
}

func (localShell) Upload(_ context.Context, u ssh.Upload) error {
	content, err := io.ReadAll(u.Content)
	return errors.Join(err, os.WriteFile(u.Path, content, 0o600))
}

// repository serves the lab's charts under several versions.
func repository(t *testing.T, versions ...string) string {
	dir := t.TempDir()
	helm := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), lab.Tool(t, "helm"), args...)
		cmd.Env = []string{"HOME=" + t.TempDir()}
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	const charts = "../../../../lab/parts/charts/rancher-backup"
	for _, version := range versions {
		helm("package", charts, charts+"-crd", "--version", version, "--destination", dir)
	}
	helm("repo", "index", dir)
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return server.URL
}

// side runs the operator, and plays the controllers that its chart waits for.
func side(t *testing.T, name string, server *kubetest.Server) *migrate.Side {
	folder := filepath.Join(t.TempDir(), "folder")
	var work sync.WaitGroup
	t.Cleanup(work.Wait)
	work.Go(func() {
		backupsim.New(server.Config, operatorNamespace, folder).Run(t.Context(), 100*time.Millisecond, func(error) {})
	})
	work.Go(func() {
		ctx, client, options := t.Context(), server.Client, metav1.PatchOptions{}
		for ranchersim.Sleep(ctx, 100*time.Millisecond) {
			const at = `"2027-01-01T00:00:00Z"`
			_, _ = client.BatchV1().Jobs(operatorNamespace).Patch(ctx, "rancher-backup-patch-sa", types.MergePatchType, []byte(`{"status": {"startTime": `+at+
				`, "completionTime": `+at+`, "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}}`), options, "status")
			_, _ = client.CoreV1().PersistentVolumeClaims(operatorNamespace).Patch(ctx, "bootstrap-migration", types.MergePatchType,
				[]byte(`{"status": {"phase": "Bound"}}`), options, "status")
			all, _ := client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
			for _, live := range all.Items {
				status := fmt.Appendf(nil, `{"status": {"observedGeneration": %d, "replicas": %[2]d, "updatedReplicas": %[2]d, "readyReplicas": %[2]d, "availableReplicas": %[2]d,
					"conditions": [{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}}`,
					live.Generation, *live.Spec.Replicas)
				_, _ = client.AppsV1().Deployments(live.Namespace).Patch(ctx, live.Name, types.MergePatchType, status, options, "status")
			}
		}
	})
	return &migrate.Side{Name: name, API: kube.New(server.Source), Downloads: &download.Client{HTTP: http.DefaultClient, CacheDir: t.TempDir()},
		Folder: migrate.Folder{Node: name + "-node", Path: folder, Shell: localShell{}}}
}

const livedIn = `
apiVersion: management.cattle.io/v3
kind: Cluster
metadata:
  name: local
  labels: {provider.cattle.io: rke, team: platform}
  annotations: {management.cattle.io/current-cluster-controllers-version: 1.32.6}
spec: {internal: true, rke2Config: {}}
status: {driver: rancherKubernetesEngine, provider: rke, version: {minor: "32"}}
---
apiVersion: management.cattle.io/v3
kind: Cluster
metadata: {name: c-built}
spec: {displayName: built, rancherKubernetesEngineConfig: {}}
status: {conditions: [{type: Connected, status: "True"}]}
---
apiVersion: management.cattle.io/v3
kind: Setting
metadata: {name: hash}
value: the-password-hash
`

func populate(t *testing.T, old *kubetest.Server) {
	require.NoError(t, (&ranchersim.Server{Client: dynamic.NewForConfigOrDie(old.Config)}).Define(t.Context()))
	old.Kubectl(t, "wait", "--for=condition=Established", "crd", "--all")
	old.Kubectl(t, "create", "-f", kubetest.Files(t, map[string]string{"objects": livedIn})+"/objects")
	secret := func(namespace, name, more string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s%s}, stringData: {text: the-secret-text}}\n", namespace, name, more)
	}
	owned := func(by, uid string) string {
		return fmt.Sprintf(", ownerReferences: [{apiVersion: management.cattle.io/v3, kind: Cluster, name: %s, uid: %s}]", by, uid)
	}
	deployment := func(name string, replicas int) string {
		return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: cattle-system, name: %s}, spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: main}]}}}}
`, name, replicas)
	}
	old.Apply(t, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: cattle-system}}\n"+
		deployment("rancher", 3)+deployment("rancher-webhook", 1)+deployment("eks-config-operator", 2)+
		secret("cattle-system", "bootstrap-secret", "")+secret("fleet-default", "git-login", "")+secret("default", "not-ranchers", "")+
		secret("cattle-system", "log-filters", "")+secret("cattle-system", "orphan", owned("c-gone", "gone"))+
		secret("cattle-system", "credential", owned("c-built", old.Kubectl(t, "get", "clusters.management.cattle.io", "c-built", "-o", "jsonpath={.metadata.uid}"))))
}

func TestTheObjectsArrive(t *testing.T) {
	old, next := kubetest.Start(t), kubetest.Start(t)
	populate(t, old)
	m := &migrate.Migration{Old: side(t, "old", old), New: side(t, "new", next), Hide: func(string) {}, Ping: func(context.Context) error { return nil },
		Repository: repository(t, "106.0.4+up7.0.3", "106.0.5+up7.0.4-rc.1", "107.0.0+up8.0.0")}
	var warnings []string
	ctx := step.WithSink(t.Context(), func(e step.Event) {
		if e.Type == step.EventWarning {
			warnings = append(warnings, e.Message)
		}
	})
	// run stops before the named line.
	run := func(operation string, lines migrate.Lines, before string) error {
		if before != "" {
			lines[before] = []step.Task{{Step: step.Once(func(context.Context) error { return io.EOF }, step.Change{})}}
		}
		graph, err := playbook.Compose(operation, lines)
		require.NoError(t, err)
		if err := step.Apply(ctx, graph, step.Agree).Err(); !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	}
	get := func(server *kubetest.Server, path string, what ...string) string {
		return server.Kubectl(t, append([]string{"get", "-n", "cattle-system", "-o", "jsonpath=" + path}, what...)...)
	}
	const replicas = "{range .items[*]}{.metadata.name}={.spec.replicas} {end}"
	requireTidy := func(server *kubetest.Server, s *migrate.Side) {
		assert.NoDirExists(t, s.Folder.Path)
		assert.NotRegexp(t, "resources.cattle.io|rancher-backup|migration", server.Kubectl(t, "get", "crd,pv,pvc,secrets,deployments,clusterrolebindings", "-A", "-o", "name"))
	}
	begin := func() {
		operator, err := m.ChooseOperator(ctx, "2.11.3", "v1.32.6")
		require.Equal(t, "106.0.4+up7.0.3", operator, err)
		m.Record = migrate.NewRecord("old", "new", operator)
		require.NoError(t, errors.Join(m.CheckOld(ctx), m.CheckNew(ctx), run("migrate", m.Begin(), "")))
	}

	_, err := m.ChooseOperator(ctx, "2.11.3", "v1.33.1")
	require.ErrorContains(t, err, "no version of")
	managed, err := m.Old.Managed(ctx)
	require.Equal(t, []migrate.Managed{{ID: "c-built", Name: "built", Connected: true, ByRKE: true}}, managed, err)

	begin()
	require.NoError(t, run("migrate", m.Transfer(), "carry"))
	require.Equal(t, "eks-config-operator=0 rancher=0 rancher-webhook=1", get(old, replicas, "deployments"))
	files, _ := filepath.Glob(m.Old.Folder.Path + "/*")
	require.Len(t, files, 1)
	unpacked, err := exec.CommandContext(ctx, "tar", "-xzOf", files[0]).Output()
	require.NoError(t, err)
	require.Equal(t, 1, bytes.Count(unpacked, []byte(`"metadata"`)), "only the resource set is in the clear")

	t.Log("the API server's own code accepts the key's file")
	key := old.Kubectl(t, "get", "secret", "-n", operatorNamespace, "bootstrap-migration", "-o", `go-template={{index .data "encryption-provider-config.yaml" | base64decode}}`)
	kubetest.Start(t, "--encryption-provider-config", kubetest.Files(t, map[string]string{"key": key})+"/key")

	t.Log("a file that is cut short is not carried, nor is one that a Rancher has outdated")
	require.NoError(t, os.Truncate(files[0], 500))
	require.ErrorContains(t, run("migrate", m.Transfer(), ""), "is damaged")
	old.Kubectl(t, "scale", "-n", "cattle-system", "deployment/rancher", "--replicas=1")
	require.ErrorContains(t, run("migrate", m.Transfer(), ""), "was changed after the backup")

	require.NoError(t, run("abort", m.Abort(), ""))
	require.Equal(t, "eks-config-operator=2 rancher=3 rancher-webhook=1", get(old, replicas, "deployments"))
	requireTidy(old, m.Old)
	requireTidy(next, m.New)

	t.Log("the second attempt needs no new cluster, and is cut off after the restore")
	next.Apply(t, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: cattle-own}}")
	begin()
	require.NoError(t, run("migrate", m.Transfer(), "compare"))
	require.NoError(t, run("migrate", m.Transfer(), ""))
	require.Equal(t, []string{"c-built"}, m.Record.Agents)
	require.Equal(t, "eks-config-operator=0", get(next, replicas, "deployments"))
	require.NoError(t, run("migrate", m.Settle(), ""))
	require.Equal(t, "eks-config-operator=2", get(next, replicas, "deployments"))
	requireTidy(old, m.Old)
	requireTidy(next, m.New)

	assert.ElementsMatch(t, []string{"secret/bootstrap-secret", "secret/credential", "secret/git-login"}, strings.Fields(next.Kubectl(t, "get", "secrets", "-A", "-o", "name")))
	assert.Equal(t, []string{"the operator has not restored 2 of Rancher's objects. They stay in old, and the log lists them all: " +
		"secrets cattle-system/log-filters, secrets cattle-system/orphan"}, warnings)
	assert.Equal(t, get(next, "{.metadata.uid}", "clusters.management.cattle.io", "c-built"), get(next, "{.metadata.ownerReferences[0].uid}", "secret", "credential"))
	assert.Equal(t, `{"team":"platform"} {"io.cattle.agent.force.deploy":"true"} {"internal":true} {"driver":"imported"}`,
		get(next, "{.metadata.labels} {.metadata.annotations} {.spec} {.status}", "clusters.management.cattle.io", "local"))
	assert.Equal(t, "the-password-hash Active", get(next, "{.value} ", "setting", "hash")+" "+get(next, "{.status.phase}", "namespace", "cattle-own"))
	assert.ErrorContains(t, m.CheckNew(ctx), "holds a stopped copy")

	t.Log("someone else's operator and Rancher are refused, and so is a record that cannot be read")
	old.Apply(t, `---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: backups.resources.cattle.io}, spec: {group: resources.cattle.io,
  scope: Cluster, names: {kind: Backup, plural: backups}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	assert.ErrorContains(t, m.CheckOld(ctx), "has Rancher's backup operator already")
	next.Kubectl(t, "delete", "configmap", "-n", "kube-system", "bootstrap-migration")
	assert.ErrorContains(t, m.CheckNew(ctx), "has a Rancher of its own")
	for text, want := range map[string]string{`{\"version\": 2}`: "format version 2", `{\"version\": 1, \"id\": \"a\", \"phase\": \"gone\"}`: "is damaged", `{`: "is damaged"} {
		old.Kubectl(t, "patch", "configmap", "-n", "kube-system", "bootstrap-migration", "-p", `{"data": {"migration.json": "`+text+`"}}`)
		err := migrate.Guard{API: m.Old.API, Installed: true}.Check(ctx)
		assert.ErrorContains(t, err, want)
		assert.NotEmpty(t, fail.HintOf(err))
	}
}
