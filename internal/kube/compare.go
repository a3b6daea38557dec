package kube

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A Comparison is a wanted object beside the live one.
type Comparison struct {
	Wanted *unstructured.Unstructured
	// Live is nil for an object that does not exist.
	Live *unstructured.Unstructured
	// Fields is what the server says would change, and Unknown why it could not say or would refuse.
	Fields   []step.Field
	Unknown  error
	Warnings []string
	// Confirm is why the user must agree to the change.
	Confirm string

	lacksNamespace bool
	// replacement is set for a StorageClass that no patch can bring to Wanted.
	replacement *unstructured.Unstructured
}

var errAfterCRD = errors.New("its CRD changes first")

// Differs reports whether the object is known to need a change.
func (c Comparison) Differs() bool { return c.Live == nil || len(c.Fields) > 0 }

// Comparisons is the state of a set of objects.
type Comparisons []Comparison

// Differing returns the objects that are known to need a change.
func (cs Comparisons) Differing() Comparisons {
	return slices.DeleteFunc(slices.Clone(cs), func(c Comparison) bool { return !c.Differs() })
}

// Changes lists the objects that differ.
func (cs Comparisons) Changes() (changes []step.Change) {
	for _, c := range cs.Differing() {
		changes = append(changes, step.Change{
			Action: step.CreateOrUpdate(c.Live != nil), Subject: RefOf(c.Wanted).String(), Fields: c.Fields, Confirm: c.Confirm,
		})
	}
	return changes
}

// Live returns the objects that exist.
func (cs Comparisons) Live() (live []*unstructured.Unstructured) {
	for _, c := range cs {
		if c.Live != nil {
			live = append(live, c.Live)
		}
	}
	return live
}

// Wanted returns all the objects as they should be.
func (cs Comparisons) Wanted() []*unstructured.Unstructured {
	wanted := make([]*unstructured.Unstructured, len(cs))
	for i, c := range cs {
		wanted[i] = c.Wanted
	}
	return wanted
}

// Warnings returns what the server would warn of, and the refusals that Err lets pass.
func (cs Comparisons) Warnings() (warnings []string) {
	for _, c := range cs {
		warnings = append(warnings, c.Warnings...)
		if c.Unknown != nil && !errors.Is(c.Unknown, errAfterCRD) && !IsWebhookDown(c.Unknown) {
			warnings = append(warnings, fmt.Sprintf("unless an earlier change cures it, the server will refuse this: %v", c.Unknown))
		}
	}
	return warnings
}

var (
	// lacksText matches the refusals that name another object, which may yet be made.
	lacksText     = regexp.MustCompile(`not found|was found|exceeded quota`)
	immutableText = lazy.Regexp(`(?i)immutable|updates to .* are forbidden|may not change|cannot change|can not be less than`)
)

// Err returns the first refusal that no other change of the set can cure. With afterHook, a program runs before them,
// which may cure whatever is not the fault of an object's own form.
func (cs Comparisons) Err(afterHook bool) error {
	changing := len(cs.Differing())
	for _, c := range cs {
		if c.Unknown == nil || errors.Is(c.Unknown, errAfterCRD) || errors.Is(c.Unknown, ErrUnknownKind) {
			continue
		}
		says := c.Unknown.Error()
		// An operator's webhook judges a resource by those around it, and by the operator's version.
		curable := IsWebhookDown(c.Unknown) || !isMalformed(c.Unknown) &&
			(lacksText.MatchString(says) || RefOf(c.Wanted).IsCustom() && webhookDenialText.MatchString(says))
		immutable := c.Live != nil && immutableText().MatchString(says)
		switch others := changing > 1 || changing == 1 && !c.Differs(); {
		case curable && others, afterHook && fail.HintOf(c.Unknown) == "" && (immutable || !isMalformed(c.Unknown)):
		case immutable && fail.HintOf(c.Unknown) == "":
			return fail.Hint(c.Unknown, "%s cannot be changed in place. Keep the old value, list the field under ignore, "+
				"or delete the object so that `bootstrap up` creates it anew.", RefOf(c.Wanted))
		case apierrors.IsForbidden(c.Unknown) && strings.Contains(says, " cannot "):
			return ClassifyOr(c.Unknown, "Use an account that may make this change. A plan needs that right too, for its dry run.")
		default:
			return ClassifyOr(c.Unknown, "Correct the object's definition, or what refuses it.")
		}
	}
	return nil
}

// isMalformed reports whether an object is refused for its own form, wherever it is sent.
func isMalformed(err error) bool {
	return (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)) && !deniedText.MatchString(err.Error())
}

// Malformed returns the refusal of an object that is wrong in itself, or nil.
func (c Comparison) Malformed() error {
	if !isMalformed(c.Unknown) {
		return nil
	}
	return c.Unknown
}
