package certs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// ErrNoAuthority means that the certificate step has not run yet, or that its file was lost.
var ErrNoAuthority = errors.New("there is no certificate authority yet")

// A Source gives a cluster's Identity. It is also the step that creates the Authority.
type Source struct {
	Cluster string
	State   *state.Dir
	Names   Names
	// Own is the zero value for a generated certificate.
	Own OwnFiles
}

// Generated reports whether the certificate comes from our own Authority.
func (s *Source) Generated() bool { return s.Own.Cert == "" }

// Identity reads the user's files or the stored Authority.
func (s *Source) Identity() (*Identity, error) {
	if !s.Generated() {
		return LoadOwn(s.Own, s.Names, time.Now())
	}
	text, found, err := s.State.Read(state.Authority)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, fail.Hint(ErrNoAuthority, "`bootstrap up` creates it. For a cluster that exists, give its --working-dir.")
	}
	authority, err := ParseAuthority(text)
	if err != nil {
		return nil, s.State.Damaged(state.Authority, err)
	}
	return &Identity{Names: s.Names, Root: authority.Root, Authority: authority}, nil
}

// Observe returns nil when the Authority is still to be made.
func (s *Source) Observe(context.Context) (*Identity, error) {
	id, err := s.Identity()
	if errors.Is(err, ErrNoAuthority) {
		return nil, nil
	}
	return id, err
}

// Diff never replaces an Authority: new names only need a new leaf.
func (s *Source) Diff(id *Identity) (step.Diff, error) {
	var diff step.Diff
	switch {
	case id == nil:
		diff.Add(step.Create, "certificate authority", "for %s", s.Names)
	case id.leaf != nil && time.Until(id.leaf.NotAfter) < ExpiryWarning:
		diff.Warnings = append(diff.Warnings, fmt.Sprintf("%s expires on %s: replace it and run `bootstrap up`",
			s.Own.Cert, id.leaf.NotAfter.Format(time.DateOnly)))
	}
	return diff, nil
}

// Apply saves the Authority before anything uses it.
func (s *Source) Apply(context.Context, *Identity) error {
	authority, err := NewAuthority(s.Cluster, time.Now())
	if err != nil {
		return err
	}
	text, err := authority.Marshal()
	if err != nil {
		return err
	}
	return s.State.Write(state.Authority, text)
}
