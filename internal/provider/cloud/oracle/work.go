package oracle

import (
	"context"
	"fmt"
	"slices"
	"strings"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

// A work is a change that OKE makes in the background, under a work request. What it changes may be ACTIVE while
// it runs, and again when it has failed, so only the work request tells.
type work struct {
	doing string
	id    *string
}

// track takes the outcome of a request for a change, and remembers one that OKE has accepted.
func (a *api) track(doing string, id *string, err error) error {
	if err == nil && id != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.work = &work{doing, id}
	}
	return err
}

// follow says what this run's last change is still doing, or "" once it has ended. It reports a failed one once.
func (a *api) follow(ctx context.Context) (running string, _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w := a.work
	if w == nil {
		return "", nil
	}
	answer, err := call(ctx, "reading the state of "+w.doing, a.oke.GetWorkRequest, oke.GetWorkRequestRequest{WorkRequestId: w.id})
	if err != nil {
		return "", err
	}
	switch answer.Status {
	case oke.WorkRequestStatusSucceeded:
		a.work = nil
		return "", nil
	case oke.WorkRequestStatusFailed, oke.WorkRequestStatusCanceled:
		a.work = nil
		return "", fail.Hint(fmt.Errorf("%s: work request %s ended as %s%s", w.doing, *w.id, answer.Status, a.reasons(ctx, w.id)),
			"Remove the cause, then run the command again. The work request's log in Oracle's console has more.")
	}
	return w.doing, nil
}

func (a *api) reasons(ctx context.Context, id *string) (text string) {
	answer, err := call(ctx, "reading why", a.oke.ListWorkRequestErrors,
		oke.ListWorkRequestErrorsRequest{CompartmentId: &a.compartment, WorkRequestId: id})
	if err != nil {
		return fmt.Sprintf(" (%v)", err) // as text, since it must not make the failure look transient
	}
	for _, cause := range answer.Items {
		text += ": " + value(cause.Code) + ": " + value(cause.Message)
	}
	return text
}

// othersWork names a change to the cluster or its pools that someone else or an earlier run has started, or is "".
func (a *api) othersWork(ctx context.Context, cluster *string) (string, error) {
	running, err := allPages(func(page *string) ([]oke.WorkRequestSummary, *string, error) {
		answer, err := call(ctx, "listing work requests", a.oke.ListWorkRequests, oke.ListWorkRequestsRequest{
			CompartmentId: &a.compartment, ClusterId: cluster, Status: []string{"ACCEPTED", "IN_PROGRESS", "CANCELING"}, Page: page})
		return answer.Items, answer.OpcNextPage, err
	})
	// OKE's work on its own add-ons may wait for nodes, which only a pool of ours would bring.
	i := slices.IndexFunc(running, func(w oke.WorkRequestSummary) bool { return !strings.Contains(string(w.OperationType), "ADDON") })
	if i < 0 {
		return "", err
	}
	return string(running[i].OperationType), nil
}
