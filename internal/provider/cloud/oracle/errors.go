package oracle

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

// failure never says "not found". Oracle answers 404 both for what is absent and for what the caller may not touch,
// so only a list that it has answered shows that something is gone.
func failure(doing string, err error) error {
	if _, unsigned := errors.AsType[sessionError](err); unsigned {
		return cloud.Failure(doing, http.StatusUnauthorized, err)
	}
	var refusal common.ServiceError
	if !errors.As(err, &refusal) {
		return cloud.Failure(doing, 0, err)
	}
	// The SDK's own text is ten lines of links.
	err = fmt.Errorf("%s: %s", refusal.GetCode(), refusal.GetMessage())
	switch status, code := refusal.GetHTTPStatusCode(), refusal.GetCode(); {
	case status == http.StatusPreconditionFailed, code == "IncorrectState":
		return cloud.Busy(doing, err)
	case status == http.StatusNotFound, code == "NotAuthorizedOrResourceAlreadyExists":
		return fail.Hint(cloud.Failure(doing, http.StatusForbidden, err),
			"Check project and location, and that your group has the policies listed in docs/clouds/oracle.md.")
	case code == "RelatedResourceNotAuthorizedOrNotFound":
		return fail.Hint(cloud.Failure(doing, status, err),
			"Check that the networks named under oracle are in this region, and that your group may use them.")
	case code == "LimitExceeded", code == "QuotaExceeded":
		return fail.Hint(cloud.Failure(doing, status, err), "Raise the tenancy's service limit or the compartment's quota.")
	default:
		return cloud.Failure(doing, status, err)
	}
}
