package helm

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestImagesFollowTheValuesAndNeedNoCluster(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "templates"), 0o700))
	for name, text := range map[string]string{
		"Chart.yaml":          "{apiVersion: v2, name: web, version: 1.0.0}",
		"templates/hook.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}, spec: {containers: [{image: hook}]}}",
		"templates/test.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}",
		"templates/web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {old: '{{ lookup "v1" "Secret" "web" "web" }}'}}
spec:
  template:
    spec:
      initContainers: [{image: "kubectl:{{ .Capabilities.KubeVersion.Version }}"}]
      containers: [{image: "web:{{ .Values.tag }}"}]`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	release := &Release{Name: "web", Namespace: "web", Chart: Chart{Path: dir}, Values: map[string]any{"tag": "two"}}
	images, err := release.Images(t.Context(), "v1.32.6")
	require.NoError(t, err)
	require.Equal(t, []string{"kubectl:v1.32.6", "web:two"}, images)

	_, objects, err := release.Contents(t.Context(), "v1.32.6")
	require.NoError(t, err)
	require.Len(t, objects, 2)
	require.Equal(t, []string{"web", "hook"}, []string{objects[0].GetName(), objects[1].GetName()})
}
