package certmanager

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const intermediateSubject = "intermediate CA"

// Intermediate is the step that keeps the stored intermediate CA current, and limited to the certificate's names.
// It writes only to the state directory. Renewal puts the result in the cluster, together with the Certificate.
type Intermediate struct{ Target }

// IntermediateState is the stored authority and the cluster's, each nil when absent.
type IntermediateState struct {
	stored, live *certs.Authority
	// chosen is the one to go on with, and reissue says that it needs a new intermediate first.
	chosen  *certs.Authority
	reissue bool
	// stranded are the user's own Certificates from our Issuer, which a new intermediate could not renew.
	stranded []string
}

// Observe goes on without a stored authority, so that a lost one is refused before a new one is made.
func (i *Intermediate) Observe(ctx context.Context) (seen IntermediateState, err error) {
	identity, err := i.Source.Identity()
	if err != nil && !errors.Is(err, certs.ErrNoAuthority) {
		return seen, err
	}
	if seen.live, err = i.usableAuthority(ctx); err != nil || identity == nil {
		return seen, err
	}
	seen.stored, seen.chosen = identity.Authority, identity.Authority.Choose(seen.live, i.Source.Names)
	if seen.reissue = seen.chosen.HasRootKey() && !seen.chosen.Fits(i.Source.Names); seen.reissue {
		seen.stranded, err = i.stranded(ctx)
	}
	return seen, err
}

func (i *Intermediate) stranded(ctx context.Context) (names []string, err error) {
	client, err := i.client(ctx)
	if err != nil {
		return nil, err
	}
	all, err := kube.IfExists(client.Certificates(i.Namespace).List(ctx, metav1.ListOptions{}))
	if all == nil {
		return nil, err
	}
	for _, other := range all.Items {
		ref, wanted := other.Spec.IssuerRef, certs.Names{DNS: other.Spec.DNSNames, IPs: other.Spec.IPAddresses}
		ours := ref.Name == IssuerName && ref.Kind != cmapi.ClusterIssuerKind
		if ours && other.Name != i.Name && len(certs.Outside(i.Source.Names, wanted)) > 0 {
			names = append(names, other.Name)
		}
	}
	return names, nil
}

// Diff refuses a root other than the cluster's.
func (i *Intermediate) Diff(seen IntermediateState) (step.Diff, error) {
	var diff step.Diff
	file := i.Source.State.Path(state.Authority)
	switch {
	case seen.live != nil && !seen.live.SameRoot(seen.stored):
		return diff, fail.Hint(fmt.Errorf("the cluster's certificate comes from the root CA %s, which %s does not hold",
			certs.Fingerprint(seen.live.Root), file),
			"Restore that file from your backup or with `bootstrap state pull`. "+
				"For a new root CA, which every client must trust anew, delete the Secret %s/%s.", i.Namespace, IssuerName)
	case seen.stored == nil:
		return diff, nil
	case seen.reissue:
		diff.Changes = append(diff.Changes, i.reissuing(seen))
		return diff, nil
	case !seen.chosen.SameIntermediate(seen.stored):
		diff.Add(step.Adopt, intermediateSubject, "store the one that the cluster has in %s", state.Authority)
	}
	if !seen.chosen.Constrained() {
		diff.Warnings = append(diff.Warnings, fmt.Sprintf("the intermediate CA in the cluster can sign for any site, "+
			"and %s has no root key to replace it: run `bootstrap up` in the folder that built the cluster", file))
	}
	return diff, i.Source.CanSign(seen.chosen)
}

func (i *Intermediate) reissuing(seen IntermediateState) step.Change {
	change := step.Change{Action: step.Update, Subject: intermediateSubject,
		Detail: fmt.Sprintf("a new one under the same root, limited to %s; the TLS certificate follows", i.Source.Names)}
	if len(seen.stranded) > 0 {
		change.Confirm = fmt.Sprintf("these Certificates in %s use its Issuer for other names, and need another: %s",
			i.Namespace, strings.Join(seen.stranded, ", "))
	}
	return change
}

// Apply stores the intermediate before the cluster sees it.
func (i *Intermediate) Apply(_ context.Context, seen IntermediateState) (err error) {
	next := seen.chosen
	if seen.reissue {
		if next, err = next.Reissue(i.Source.Names, time.Now()); err != nil {
			return err
		}
	}
	return i.Source.Save(next)
}

// NewRoot stores a new root CA, and takes the old intermediate out of the cluster. The steps then do the rest, as for any other CA.
func (t Target) NewRoot(ctx context.Context) error {
	authority, err := certs.NewAuthority(t.Source.Cluster, t.Source.Names, time.Now())
	if err != nil {
		return err
	}
	if err := t.Source.TakeUp(authority); err != nil {
		return err
	}
	return kube.Retry(ctx, step.DefaultTimeout, func() error { return t.API.DeleteSecret(ctx, t.Namespace, IssuerName) })
}
