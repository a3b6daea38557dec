package planfile

import (
	"errors"
	"reflect"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// SharedState is where a plan lets the keys go, and for whom. It is zero for a local state.
type SharedState struct {
	URL        string        `json:"url"`
	Endpoint   string        `json:"endpoint,omitempty"`
	Recipients []string      `json:"recipients"`
	Changes    []step.Change `json:"changes,omitempty"`
}

// StateOf describes the key state, which may be nil, and what is pending there.
func StateOf(s *config.State, pending []step.Change) SharedState {
	if s == nil {
		return SharedState{}
	}
	return SharedState{s.URL, s.Endpoint, s.Recipients, pending}
}

// CheckState refuses another place, other recipients, and a change that needs a confirmation and was not reviewed.
func (f *File) CheckState(now SharedState) error {
	saved := f.State
	if now.URL != saved.URL || now.Endpoint != saved.Endpoint || !slices.Equal(now.Recipients, saved.Recipients) {
		return fail.Hint(errors.New("the key state has changed since the plan was saved"), planAgain)
	}
	for _, change := range now.Changes {
		reviewed := slices.ContainsFunc(saved.Changes, func(c step.Change) bool { return reflect.DeepEqual(c, change) })
		if change.Confirm != "" && !reviewed {
			return fail.Hint(errors.New("the shared state has got other recipients since the plan was saved"), planAgain)
		}
	}
	return nil
}
