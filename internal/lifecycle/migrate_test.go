package lifecycle

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/clustertest"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

func TestAMigrationMustGiveTheSameRancher(t *testing.T) {
	const (
		onRKE, onRKE2 = "provider: rke, nodes: [198.51.100.1], ", `provider: rke2, nodes: [198.51.100.2], kubernetes_version: "1.32", `
		named         = "certificate: {dns_names: [a.example.test]}, "
		same          = named + "rancher: {}"
	)
	names := certs.Names{DNS: []string{"a.example.test"}}
	ours, err := certs.NewAuthority("old", names, time.Now())
	require.NoError(t, err)
	foreign, err := certs.NewAuthority("other", names, time.Now())
	require.NoError(t, err)
	files := func(ca *certs.Authority) string {
		dir := t.TempDir()
		pair, err := ca.Issue(names, time.Now())
		require.NoError(t, errors.Join(err, os.WriteFile(dir+"/cert", pair.Chain, 0o600), os.WriteFile(dir+"/key", pair.Key, 0o600),
			os.WriteFile(dir+"/ca", certs.Encode(ca.Root), 0o600)))
		return "certificate: {cert_file: " + dir + "/cert, key_file: " + dir + "/key, ca_file: " + dir + "/ca}, rancher: {}"
	}
	for _, c := range []struct{ from, to, installed, url, refusal string }{
		{to: onRKE2 + same},
		{to: onRKE2 + named + `rancher: {version: "2.11"}`, installed: "2.11.1"},
		{to: onRKE2 + files(ours)},
		{to: onRKE2 + "certificate: {dns_names: [b.example.test, a.example.test]}, rancher: {url: a.example.test}"},
		{to: onRKE + same, refusal: "both have the provider rke"},
		{to: onRKE2 + named, refusal: "has no key rancher"},
		{from: onRKE + "endpoint: lb.example.test, " + same, to: onRKE2 + "endpoint: lb.example.test, " + same, refusal: "both clusters have the endpoint"},
		{to: "provider: rke2, nodes: [198.51.100.2], " + same, refusal: "would get Kubernetes 1.36"},
		{to: onRKE2 + same, installed: "2.10.3", refusal: "only Rancher 2.11 on Kubernetes 1.32"},
		{from: onRKE + `kubernetes_version: "1.31", ` + same, to: onRKE2 + same, refusal: "only Rancher 2.11 on Kubernetes 1.32"},
		{to: onRKE2 + named + "rancher: {version: 2.11.2}", refusal: "would get Rancher 2.11.2"},
		{to: onRKE2 + named + `rancher: {version: "2.12"}`, refusal: "would get Rancher 2.12"},
		{to: onRKE2 + "certificate: {dns_names: [b.example.test]}, rancher: {}", refusal: "would have the URL https://b.example.test"},
		{to: onRKE2 + same, url: "https://c.example.test", refusal: "asks for https://a.example.test"},
		{to: onRKE2 + same, url: "https://198.51.100.1", refusal: "that address stays"},
		{from: onRKE + "endpoint: {floating_ip: 198.51.100.9}, " + same, to: onRKE2 + same, url: "https://198.51.100.9", refusal: "that address stays"},
		{to: onRKE2 + named + "rancher: {tls_termination: balancer}", refusal: "tls_termination"},
		{to: onRKE2 + files(foreign), refusal: "another CA than the agents trust"},
		{from: onRKE + files(ours), to: onRKE2 + same, refusal: "would get a generated certificate"},
		{to: onRKE2 + "certificate: {dns_names: [a.example.test], acme: {email: ops@example.test}}, rancher: {}", refusal: "by HTTP-01"},
		{to: onRKE2 + "certificate: {dns_names: [a.example.test], issuer: vault}, rancher: {}", refusal: "your Issuer"},
	} {
		open := func(keys string) *playbook.Playbook { return playbook.For(clustertest.Open(t, t.TempDir(), keys)) }
		m := &Migration{From: open(cmp.Or(c.from, onRKE+same)), To: open(c.to)}
		m.Offer.URL, m.Offer.CAs = cmp.Or(c.url, "https://a.example.test/"), certs.Encode(ours.Root)
		require.NoError(t, m.From.Certificate.Save(ours))
		err := CheckEntries(m.From, m.To)
		if err == nil {
			err = m.CheckSame(cmp.Or(c.installed, "2.11.3"))
		}
		if c.refusal == "" {
			assert.NoError(t, err, c.to)
		} else if assert.ErrorContains(t, err, c.refusal, c.to) {
			assert.NotEmpty(t, fail.HintOf(err), c.refusal)
		}
	}
}

func TestTheNewClusterKeepsNoFileInTheOldOnesState(t *testing.T) {
	dir, names := t.TempDir(), certs.Names{DNS: []string{"a.example.test"}}
	ca, err := certs.NewAuthority("old", names, time.Now())
	require.NoError(t, err)
	pair, err := ca.Issue(names, time.Now())
	require.NoError(t, err)
	from := playbook.For(clustertest.Open(t, dir, "provider: rke, nodes: [198.51.100.1], rancher: {}"))
	file := from.State.Path(state.AdoptedCertificate)
	require.NoError(t, errors.Join(from.State.Create(), os.WriteFile(file, slices.Concat(pair.Chain, certs.Encode(ca.Root), pair.Key), 0o600)))
	to := clustertest.Open(t, t.TempDir(), "provider: rke2, nodes: [198.51.100.2], rancher: {}, certificate: {cert_file: "+file+", key_file: "+file+"}")
	require.ErrorContains(t, CheckEntries(from, playbook.For(to)), "which will be deleted with")
}
