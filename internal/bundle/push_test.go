package bundle_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle/bundletest"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/lab/kubetest"
)

func TestPushFillsARealRegistryOnce(t *testing.T) {
	p, registry := bundletest.NewPublisher(t), kubetest.StartRegistry(t, "pusher", "its password")
	base := p.Layer("base")
	both := p.Index(p.Manifest("amd64", base, p.Layer("x86")), p.Manifest("arm64", base, p.Layer("arm")))
	web := bundletest.Image(p.Tag("acme/web:1", both), "amd64")
	pinned := bundletest.Image(p.Host+"/acme/pinned@"+both.Digest.String(), "amd64")
	b := bundletest.Make(t, p.Client(), web, bundletest.Image(p.Tag("acme/single:1", p.Manifest("amd64", base)), "amd64"), pinned)
	as := func(password string) *bundle.Registries {
		to, err := bundle.NewRegistries(registry.HTTP, config.Registry{Mirror: "https://" + registry.Address + "/site", Username: "pusher", Password: config.NewSecret(password)}, nil)
		require.NoError(t, err)
		return to
	}
	to := as("its password")
	push := func(b *bundle.Bundle) (outcomes []bundle.Outcome) {
		copies, err := b.Push(t.Context(), to)
		require.NoError(t, err)
		assert.Equal(t, registry.Address+"/site/acme/web:1", copies[0].Image)
		for _, c := range copies {
			outcomes = append(outcomes, c.Outcome)
		}
		return outcomes
	}

	_, err := b.Push(t.Context(), as("a wrong one"))
	require.ErrorContains(t, err, "refuses access")
	assert.NotContains(t, err.Error(), "a wrong one")
	held, err := to.Holds(t.Context(), pinned.Name)
	require.NoError(t, err)
	assert.False(t, held)

	assert.Equal(t, []bundle.Outcome{bundle.Pushed}, push(bundletest.Make(t, p.Client(), web)), "as far as a run that was cut off")
	assert.Equal(t, []bundle.Outcome{bundle.Present, bundle.Pushed, bundle.Pushed}, push(b))
	assert.Equal(t, []bundle.Outcome{bundle.Present, bundle.Present, bundle.Present}, push(b))
	held, err = to.Holds(t.Context(), pinned.Name)
	require.NoError(t, err)
	assert.True(t, held, "under the publisher's digest")
	assert.Equal(t, []bundle.Outcome{bundle.Replaced}, push(bundletest.Make(t, p.Client(), web, bundletest.Image(web.Name, "arm64"))))

	other := bundletest.NewPublisher(t)
	rival := bundletest.Image(other.Tag("acme/web:1", other.Manifest("amd64", other.Layer("other"))), "amd64")
	_, err = bundletest.Make(t, p.Client(), web, rival).Push(t.Context(), to)
	require.ErrorContains(t, err, "would both become")
}
