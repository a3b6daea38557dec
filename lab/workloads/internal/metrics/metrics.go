// Package metrics stands in for metrics-server. Its API is available and holds no measurements.
package metrics

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/selfsigned"
	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/serve"
)

const groupVersion = "metrics.k8s.io/v1beta1"

// Run serves the API on RKE's port for it.
func Run(ctx context.Context) error {
	certificate, err := selfsigned.New("metrics-server")
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /livez", serve.Text("ok"))
	mux.Handle("GET /readyz", serve.Text("ok"))
	answer := func(path string, body any) {
		mux.HandleFunc("GET /apis/"+groupVersion+path, func(w http.ResponseWriter, _ *http.Request) { serve.JSON(w, http.StatusOK, body) })
	}
	answer("", metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: groupVersion,
		APIResources: []metav1.APIResource{
			{Name: "nodes", Kind: "NodeMetrics", Verbs: []string{"get", "list"}},
			{Name: "pods", Kind: "PodMetrics", Verbs: []string{"get", "list"}, Namespaced: true},
		},
	})
	for path, kind := range map[string]string{"/nodes": "NodeMetricsList", "/pods": "PodMetricsList", "/namespaces/{name}/pods": "PodMetricsList"} {
		answer(path, metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: groupVersion, Kind: kind}})
	}
	return serve.All(ctx, serve.TLS(":10250", mux, serve.Fixed(certificate)))
}
