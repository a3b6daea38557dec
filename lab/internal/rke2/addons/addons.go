// Package addons stands in for RKE2's deploy and Helm controllers: it applies the manifests folder,
// and the bundled charts with the values of their HelmChartConfigs.
package addons

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

type deployer struct {
	client  dynamic.Interface
	kinds   *restmapper.DeferredDiscoveryRESTMapper
	applied map[string][]byte // by chart or file
}

// Deploy keeps the add-ons applied until ctx ends. Like RKE2, it acts at a start and on a change, and mends nothing in between.
func Deploy(ctx context.Context, config *rest.Config, cluster Cluster, folder string) error {
	client, clientErr := dynamic.NewForConfig(config)
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err := errors.Join(clientErr, err, os.MkdirAll(folder, 0o700)); err != nil {
		return err
	}
	d := deployer{client, restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(kinds)), map[string][]byte{}}
	logged := ""
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := errors.Join(d.deployChart(ctx, cluster, "crds", ""), d.deployFolder(ctx, folder), d.deployCharts(ctx, cluster))
		if err != nil && err.Error() != logged {
			logged = err.Error()
			logrus.Errorf("Failed to process config: %s", logged)
		}
	}, 500*time.Millisecond)
	return nil
}

func (d deployer) deployFolder(ctx context.Context, folder string) (failures error) {
	err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if _, noSkip := os.Stat(path + ".skip"); noSkip != nil && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(path)) {
			content, err := os.ReadFile(path)
			failures = errors.Join(failures, err, d.deploy(ctx, path, content, false))
		}
		return err
	})
	return errors.Join(err, failures)
}

func (d deployer) deployCharts(ctx context.Context, cluster Cluster) error {
	kind := schema.GroupVersionResource{Group: "helm.cattle.io", Version: "v1", Resource: "helmchartconfigs"}
	configs, err := d.client.Resource(kind).Namespace(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return err
	}
	values := map[string]string{}
	for _, config := range configs.Items {
		values[config.GetName()], _, _ = unstructured.NestedString(config.Object, "spec", "valuesContent")
	}
	for _, chart := range []string{"rke2-canal", "rke2-coredns", "rke2-ingress-nginx", "rke2-traefik-crd", "rke2-traefik"} {
		err = errors.Join(err, d.deployChart(ctx, cluster, chart, values[chart]))
	}
	return err
}

func (d deployer) deployChart(ctx context.Context, cluster Cluster, chart, values string) error {
	content, err := cluster.render(chart, values)
	if err != nil {
		return fmt.Errorf("%s: %w", chart, err)
	}
	return d.deploy(ctx, chart, content, !cluster.wants(chart))
}

// deploy applies or removes a manifest's objects, unless it has done so already.
func (d deployer) deploy(ctx context.Context, name string, content []byte, remove bool) error {
	if bytes.Equal(d.applied[name], content) {
		return nil
	}
	for documents := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(content), 4096); ; {
		var object unstructured.Unstructured
		err := documents.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			d.applied[name] = content
			return nil
		}
		if err == nil && object.Object != nil {
			err = d.send(ctx, &object, remove)
		}
		if gone := apierrors.IsNotFound(err) || meta.IsNoMatchError(err); err != nil && (!remove || !gone) {
			d.kinds.Reset() // the kind may have been defined a moment ago
			return fmt.Errorf("%s: %w", name, err)
		}
	}
}

func (d deployer) send(ctx context.Context, object *unstructured.Unstructured, remove bool) error {
	kind := object.GroupVersionKind()
	mapping, err := d.kinds.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace && object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	objects := d.client.Resource(mapping.Resource).Namespace(object.GetNamespace())
	if remove {
		return objects.Delete(ctx, object.GetName(), metav1.DeleteOptions{})
	}
	_, err = objects.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "deploy", Force: true})
	return err
}
