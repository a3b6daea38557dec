package addon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// WaitSpec is `use: wait`: it holds back the add-ons that need it until an object is ready.
type WaitSpec struct {
	Target    kube.Ref `yaml:"target" doc:"The object to wait for."`
	Condition string   `yaml:"condition" doc:"A condition such as Ready or Degraded=False. Default: the rollout, or that the object exists."`
	Common    `yaml:",inline"`
}

var conditionForm = regexp.MustCompile(`^[\w./-]+(=(?i:true|false|unknown))?$`)

// Step returns a step that changes nothing.
func (s *WaitSpec) Step(env Env) (step.Step, error) {
	var conditionErr error
	if s.Condition != "" && !conditionForm.MatchString(s.Condition) {
		conditionErr = fail.Hint(fmt.Errorf("%q is not a condition", s.Condition), "Write its type, as Ready, or type and status, as Degraded=False.")
	}
	err := errors.Join(validateRef("target", &s.Target), conditionErr, s.validate())
	return newStep[*unstructured.Unstructured](wait{s, env.API}, s.Common, env, nil), err
}

type wait struct {
	*WaitSpec
	api *kube.Cluster
}

func (w wait) Observe(ctx context.Context) (*unstructured.Unstructured, error) {
	return w.api.GetAnyName(ctx, w.Target)
}

func (w wait) Diff(live *unstructured.Unstructured) (diff step.Diff, err error) {
	name, status, _ := strings.Cut(w.Condition, "=")
	switch {
	case live == nil:
		diff.Waiting = w.Target.String() + " to exist"
	case name == "" && kube.RefOf(live).IsCustom() && live.GetDeletionTimestamp() == nil:
		// It may become ready only through an add-on that needs this one, and no condition says "exists".
	case name == "":
		diff.Waiting, err = w.api.FirstUnready([]*unstructured.Unstructured{live})
	default:
		if lack := kube.UnmetCondition(live, name, cmp.Or(status, "True")); lack != "" {
			diff.Waiting, err = kube.RefOf(live).String()+": "+lack, kube.Failure(live)
		}
	}
	return diff, err
}

// Apply is never called, since Diff has no changes.
func (wait) Apply(context.Context, *unstructured.Unstructured) error { return nil }

func (w wait) Explain(ctx context.Context) string {
	live, _ := w.api.GetAnyName(ctx, w.Target)
	if live == nil {
		return ""
	}
	return w.api.ExplainObjects(ctx, []*unstructured.Unstructured{live})
}
