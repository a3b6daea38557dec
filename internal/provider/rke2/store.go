package rke2

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// load returns nil if there is no state yet.
func (d driver) load() (*record, error) {
	text, found, err := d.State.Read(StateFile)
	if !found {
		return nil, err
	}
	r, err := parseRecord(text)
	if err != nil && !errors.Is(err, errNewerFormat) {
		err = d.State.Damaged(StateFile, err)
	}
	d.hide(r)
	return r, err
}

func (d driver) hide(r *record) {
	if r != nil && d.Hide != nil {
		d.Hide(r.Token.server)
		d.Hide(r.Token.forAgents())
		if r.Rekey != nil {
			d.Hide(r.Rekey.Token.server)
			d.Hide(r.Rekey.Token.forAgents())
		}
	}
}

func (d driver) loadBuilt() (*record, error) {
	r, err := d.load()
	switch {
	case err != nil:
		return nil, err
	case r == nil:
		return nil, d.NoCluster(StateFile)
	case r.Version == "":
		return nil, engine.ErrUnfinished
	}
	return r, nil
}

func (d driver) save(r *record) error {
	d.hide(r)
	return d.State.Write(StateFile, r.text())
}

func (d driver) Identity(context.Context) ([]byte, error) {
	r, err := d.load()
	if r == nil {
		return nil, err
	}
	return []byte(r.Token.identity()), nil
}

func (driver) IdentityIn(_ context.Context, stateText []byte) ([]byte, error) {
	r, err := parseRecord(stateText)
	if err != nil {
		return nil, err
	}
	return []byte(r.Token.identity()), nil
}

func (driver) IdentityOn(ctx context.Context, node host.Node) ([]byte, error) {
	seen, err := runBatched(ctx, node, script("identity"), map[string]string{})
	if err != nil {
		return nil, fmt.Errorf("looking for RKE2 on %s: %w", node.Name, err)
	}
	return []byte(newMachine(node, seen).identity()), nil
}

func (driver) HasData(ctx context.Context, node host.Node) (bool, error) {
	seen, err := runBatched(ctx, node, scriptText("common")+`[ ! -d "$data/server/db/etcd/member/wal" ] || echo etcd-data`, nil)
	return seen.Has("etcd-data"), err
}

func (d driver) Credentials(context.Context) (rest.TLSClientConfig, error) {
	r, err := d.load()
	switch {
	case err != nil:
		return rest.TLSClientConfig{}, err
	case r == nil:
		return rest.TLSClientConfig{}, d.NoCluster(StateFile)
	case r.Admin.Key == "":
		return rest.TLSClientConfig{}, engine.ErrUnfinished
	}
	return r.Admin.tls(), nil
}

func (d driver) Version(context.Context) (string, error) {
	r, err := d.loadBuilt()
	if err != nil {
		return "", err
	}
	return r.Version, nil
}

func (d driver) Known(context.Context) ([]config.Node, error) {
	r, err := d.load()
	if r == nil {
		return nil, err
	}
	return r.known(), nil
}
