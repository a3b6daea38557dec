package ingress

import (
	"context"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/selfsigned"
	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/serve"
)

// traefik is what sets Traefik apart from nginx.
type traefik struct {
	stores cache.Store // of TLSStores, where it looks for its default certificate
	args   []string
}

// RunTraefik serves the cluster's Ingresses on the ports of Traefik's chart. It redirects nothing.
func RunTraefik(ctx context.Context, client kubernetes.Interface, custom dynamic.Interface, args []string) error {
	c, err := newController(ctx, client, options{withoutClass: true})
	if err != nil {
		return err
	}
	if c.placeholder, err = selfsigned.New("TRAEFIK DEFAULT CERT", "traefik.default"); err != nil {
		return err
	}
	kind := schema.GroupVersionResource{Group: "traefik.io", Version: "v1alpha1", Resource: "tlsstores"}
	stores := dynamicinformer.NewDynamicSharedInformerFactory(custom, 0).ForResource(kind).Informer()
	go stores.Run(ctx.Done())
	cache.WaitForCacheSync(ctx.Done(), stores.HasSynced)
	c.traefik = &traefik{stores.GetStore(), args}
	return serve.All(ctx, serve.Plain(":8000", c), serve.TLS(":8443", c, c.certificate), serve.Health(":8080"))
}

// defaultCertificate returns the namespace/name of the Secret that the store named "default" names.
func (t *traefik) defaultCertificate() string {
	for _, object := range t.stores.List() {
		if store := object.(*unstructured.Unstructured); store.GetName() == "default" {
			secret, _, _ := unstructured.NestedString(store.Object, "spec", "defaultCertificate", "secretName")
			return store.GetNamespace() + "/" + secret
		}
	}
	return ""
}

// believes reports whether the entry point that a request came in by takes forwarded headers from anyone.
func (t *traefik) believes(r *http.Request) bool {
	entryPoint := "web"
	if r.TLS != nil {
		entryPoint = "websecure"
	}
	return slices.Contains(t.args, "--entryPoints."+entryPoint+".forwardedHeaders.insecure")
}
