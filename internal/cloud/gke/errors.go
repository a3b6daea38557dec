package gke

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"

	"github.com/bootstrap-k8s/bootstrap/internal/cloud"
)

// A refusal is Google's answer, without the pages of details that the SDK prints.
type refusal struct{ answer *googleapi.Error }

func (r refusal) Error() string { return cmp.Or(r.answer.Message, http.StatusText(r.answer.Code)) }

func (r refusal) Unwrap() error { return r.answer }

// passes reports whether waiting helps. GKE gives these the same codes as refusals that last.
func (r refusal) passes() bool {
	limited := func(item googleapi.ErrorItem) bool {
		return item.Reason == "rateLimitExceeded" || item.Reason == "userRateLimitExceeded"
	}
	return slices.ContainsFunc(r.answer.Errors, limited) || slices.ContainsFunc(
		[]string{"incompatible operation", "wait and try again", "fingerprint mismatch"},
		func(words string) bool { return strings.Contains(r.answer.Message, words) })
}

func failure(doing string, err error) error {
	if token, ok := errors.AsType[*signInError](err); ok {
		return cloud.NotSent(cloud.Failure("getting a Google token", tokenStatus(token), token))
	}
	answer, ok := errors.AsType[*googleapi.Error](err)
	switch {
	case !ok:
		return cloud.Failure(doing, 0, err)
	case refusal{answer}.passes():
		return cloud.Busy(doing, refusal{answer})
	}
	return cloud.Failure(doing, answer.Code, refusal{answer})
}

// noAnswer is how a failed request reads. The oauth2 package keeps only the text of most errors.
var noAnswer = regexp.MustCompile(`(Post|Get) "https?://`)

func tokenStatus(err error) int {
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case answered && (answer.Response.StatusCode >= http.StatusInternalServerError || answer.Response.StatusCode == http.StatusTooManyRequests):
		return answer.Response.StatusCode
	case !answered && noAnswer.MatchString(err.Error()) && !strings.Contains(err.Error(), "x509:"):
		return 0
	}
	return http.StatusUnauthorized
}

func hasStatus(err error, status int) bool {
	answer, ok := errors.AsType[*googleapi.Error](err)
	return ok && answer.Code == status
}
