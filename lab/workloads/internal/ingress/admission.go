package ingress

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/serve"
)

func (c *controller) admit(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var ingress networkingv1.Ingress
	if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil || json.Unmarshal(review.Request.Object.Raw, &ingress) != nil {
		refuse(w, http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if err := c.validate(&ingress); err != nil {
		review.Response.Allowed = false
		review.Response.Result = &metav1.Status{Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest, Message: err.Error()}
	}
	review.Request = nil
	serve.JSON(w, http.StatusOK, review)
}

// validate refuses what ingress-nginx refuses by default: snippets, and a host and path that another Ingress has.
func (c *controller) validate(ingress *networkingv1.Ingress) error {
	routes := c.routesOf(ingress)
	for annotation := range ingress.Annotations {
		if len(routes) > 0 && strings.HasPrefix(annotation, "nginx.ingress.kubernetes.io/") && strings.HasSuffix(annotation, "-snippet") {
			return fmt.Errorf("%s annotation cannot be used: snippets are disabled", annotation)
		}
	}
	for _, taken := range c.routes() {
		other := taken.ingress
		for _, wanted := range routes {
			if wanted.host == taken.host && wanted.Path == taken.Path && (other.Namespace != ingress.Namespace || other.Name != ingress.Name) {
				return fmt.Errorf("host %q and path %q is already defined in ingress %s/%s", wanted.host, wanted.Path, other.Namespace, other.Name)
			}
		}
	}
	return nil
}
