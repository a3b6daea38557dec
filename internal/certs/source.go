package certs

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// ErrNoAuthority means that the certificate step has not run yet, or that its file was lost. For the user's Issuer it
// means that no certificate has shown its root yet.
var ErrNoAuthority = errors.New("there is no certificate authority yet")

// An Issuer says what the ingress should serve. It may ask the cluster for what this machine does not have.
type Issuer interface {
	Current(context.Context) (*Identity, error)
}

// A Source gives a cluster's Identity. It is also the step that creates the Authority.
type Source struct {
	Cluster string
	State   *state.Dir
	Names   Names
	// Own is the zero value for a generated certificate.
	Own OwnFiles
	// Ordered says that cert-manager gets the certificate from someone else. Own then has at most a CA.
	Ordered bool
	// InCluster, if set, returns the authority that the cluster issues from, or nil.
	InCluster func(context.Context) (*Authority, error)
}

// Generated reports whether the certificate comes from our own Authority.
func (s *Source) Generated() bool { return !s.FromFiles() && !s.Ordered }

// FromFiles reports whether the user renews the certificate, and not cert-manager.
func (s *Source) FromFiles() bool { return s.Own.Cert != "" }

// Current implements Issuer by what is on this machine.
func (s *Source) Current(context.Context) (*Identity, error) { return s.Identity() }

// Identity reads the user's files or the stored Authority.
func (s *Source) Identity() (*Identity, error) {
	switch {
	case s.FromFiles():
		return s.loadOwn()
	case s.Ordered:
		return expected(s.Own.CA, s.Names)
	}
	authority, err := s.stored()
	if err != nil {
		return nil, err
	}
	return &Identity{Names: s.Names, Root: authority.Root, Authority: authority}, nil
}

func (s *Source) loadOwn() (*Identity, error) {
	id, err := LoadOwn(s.Own, s.Names, time.Now())
	if errors.Is(err, fs.ErrNotExist) && s.Own.Cert == s.State.Path(state.AdoptedCertificate) {
		err = fail.Hint(err, "`bootstrap adopt` wrote it, and `bootstrap state pull` reads it from the cluster again. "+
			"If that has been destroyed, remove cert_file and key_file to get a new certificate.")
	}
	return id, err
}

// Observe returns nil when the Authority is still to be made. It asks the cluster only as a last resort, since this
// step comes before the one that builds or repairs it.
func (s *Source) Observe(ctx context.Context) (*Identity, error) {
	id, err := s.Identity()
	if errors.Is(err, ErrNoAuthority) {
		return nil, nil
	}
	if err != nil || id.Authority == nil || s.CanSign(id.Authority) == nil || s.InCluster == nil {
		return id, err
	}
	live, err := s.InCluster(ctx)
	if err != nil {
		step.Warnf(ctx, "the cluster may have a newer intermediate CA, but it cannot be read: %v", err)
	}
	id.Authority = id.Authority.Choose(live, s.Names)
	return id, ctx.Err()
}

// Diff never replaces a root. It refuses names that cannot be signed for before the API's certificate gets them.
func (s *Source) Diff(id *Identity) (step.Diff, error) {
	var diff step.Diff
	switch {
	case id == nil:
		diff.Add(step.Create, "certificate authority", "for %s", s.Names)
	case id.Authority != nil:
		return diff, s.CanSign(id.Authority)
	case s.FromFiles() && time.Until(id.leaf.NotAfter) < ExpiryWarning:
		diff.Warnings = append(diff.Warnings, fmt.Sprintf("%s expires on %s: replace it and run `bootstrap up`",
			s.Own.Cert, id.leaf.NotAfter.Format(time.DateOnly)))
	}
	return diff, nil
}

// Apply saves the Authority before anything uses it.
func (s *Source) Apply(context.Context, *Identity) error {
	authority, err := NewAuthority(s.Cluster, s.Names, time.Now())
	if err != nil {
		return err
	}
	return s.Save(authority)
}

// CanSign refuses names that need a new intermediate, if the authority cannot make one.
func (s *Source) CanSign(authority *Authority) error {
	forbidden := authority.Forbidden(s.Names)
	if authority.HasRootKey() || len(forbidden) == 0 {
		return nil
	}
	return fail.Hint(fmt.Errorf("the intermediate CA cannot sign for %s, and %s has no root key to issue another",
		strings.Join(forbidden, ", "), s.State.Path(state.Authority)),
		"Run `bootstrap up` with these names in the folder that built the cluster, or copy its %s over this one. "+
			"Until then, leave them out of the certificate's names.", state.Authority)
}

// WillCover reports whether the wanted certificate is valid for a host.
func (s *Source) WillCover(host string) bool {
	if id, _ := s.Identity(); id != nil && s.FromFiles() {
		return Covers(id.leaf, host)
	}
	return Covers(&x509.Certificate{DNSNames: s.Names.DNS, IPAddresses: s.Names.addresses()}, host)
}
