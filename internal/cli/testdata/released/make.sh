#!/bin/sh
# Writes 0559bce.tar.gz beside this script, with the writers of that commit. Every key in it is made here, and
# belongs to no cluster. Usage: make.sh SNAPSHOT, where SNAPSHOT is what `etcdctl snapshot save` gives of an empty etcd.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/source" "$work/out"
cp "${1:?}" "$work/out/etcd.db"
git -C "$(git -C "$here" rev-parse --show-toplevel)" archive 0559bce | tar -xC "$work/source"
cd "$work/source/internal"
module=github.com/bootstrap-k8s/bootstrap/internal

# These give the writers what they would have got from nodes and from a cloud.
cat >rke/fixture.go <<END
package rke
import ("context"; "github.com/rancher/rke/cmd")
func (e *Engine) Fixture(ctx context.Context) error {
	k := &Kubernetes{Engine: e}
	members, err := k.members(ctx, nil)
	if err != nil { return err }
	wanted, err := k.wantedSettings(ctx, nil, members, nil)
	if err != nil { return err }
	if err := k.withSession(ctx, nil, nil, func(ctx context.Context, s *session) error {
		if err := cmd.ClusterInit(ctx, wanted, s.dialers, s.flags); err != nil { return err }
		return s.keep(ctx)
	}); err != nil { return err }
	stored, err := e.load(ctx)
	if err != nil { return err }
	stored.CurrentState = stored.DesiredState
	return e.save(stored)
}
END
cat >rke2/fixture.go <<END
package rke2
import "$module/engine"
func Fixture(site engine.Site, ca, certificate, key []byte) error {
	site.Cluster.Nodes[0].InternalAddress = site.Cluster.Nodes[0].Address
	return driver{Site: site}.save(&record{Token: newToken(), Version: site.Cluster.EngineVersion,
		Admin: credentials{string(ca), string(certificate), string(key)}, Nodes: []member{memberOf(site.Cluster.Nodes[0], true)}})
}
END
cat >cloud/fixture.go <<END
package cloud
import "$module/state"
func Fixture(dir *state.Dir) error {
	return Record{Place: Place{Provider: "digitalocean", Location: "fra1", Name: "hosted"}, Account: "team", Owner: newOwner(),
		Kubernetes: "1.33", Tags: []string{"team"}}.write(dir)
}
END
cat >engine/fixture.go <<END
package engine
import ("context"; "crypto/sha256"; "fmt")
type Fixture struct { Driver; Site Site; Data []byte }
func (f Fixture) Snapshot(ctx context.Context) (*Snapshot, error) {
	version, err := f.Version(ctx)
	s := &Snapshot{Size: int64(len(f.Data)), SHA256: fmt.Sprintf("%x", sha256.Sum256(f.Data)), Kubernetes: version, ctx: ctx, node: f.Site.Nodes[0]}
	s.piece.Reset(f.Data)
	s.offset = s.Size
	return s, err
}
END
mkdir fixture
cat >fixture/make_test.go <<END
package fixture
import (
	"context"; "errors"; "net"; "os"; "testing"; "time"
	"filippo.io/age"
	"github.com/stretchr/testify/require"
	"$module/bundle"; "$module/bundle/bundletest"; "$module/cloud"; "$module/config"; "$module/download"; "$module/engine"
	"$module/playbook"; "$module/rke2"; "$module/ssh"; "$module/state"
)
func TestMake(t *testing.T) {
	t.Chdir("$work/out")
	ctx, ok := t.Context(), func(err error) { t.Helper(); require.NoError(t, err) }
	text := []byte("version: 1\nclusters:\n  old: {nodes: [198.51.100.1], rancher: {}}\n  new: {provider: rke2, nodes: [198.51.100.2], rancher: {}}\n")
	ok(os.WriteFile("bootstrap.yaml", text, 0o644))
	cfg, err := config.Load(&config.Input{}, config.Process{Dir: "$work/out", LookupEnv: func(string) (string, bool) { return "", false }})
	ok(err)
	snapshot, err := os.ReadFile("etcd.db")
	ok(err)
	key, err := age.GenerateX25519Identity()
	ok(err)
	ok(os.WriteFile("age.key", []byte(key.String()+"\n"), 0o600))
	offline := ssh.Options{ConfigFile: "none", BootWait: 1, Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("offline") }}
	for _, cluster := range cfg.Clusters {
		target, err := playbook.Open(cluster, playbook.Surroundings{WorkingDir: cfg.WorkingDir, Configuration: text, SSH: offline, Hide: func(string) {}, Downloads: &download.Client{}})
		ok(err)
		ok(target.Certificate.Apply(ctx, nil))
		ok(target.SaveFoundPins(cluster.Pins()))
		ok(target.State.Write(state.AdminPassword, []byte("not-a-real-password")))
		if cluster.Provider == config.ProviderRKE {
			ok(target.RKE1().Fixture(ctx))
		} else {
			id, err := target.Certificate.Identity()
			ok(err)
			admin, err := id.Authority.Issue(target.Certificate.Names, time.Now())
			ok(err)
			issuer, err := id.Authority.Issuer()
			ok(err)
			ok(rke2.Fixture(target.Engine.Site, issuer.Chain, admin.Chain, admin.Key))
		}
		file, err := target.Engine.LaptopKubeconfig().Observe(ctx)
		ok(err)
		ok(target.Engine.LaptopKubeconfig().Apply(ctx, file))
		target.Engine.Driver = engine.Fixture{Driver: target.Engine.Driver, Site: target.Engine.Site, Data: snapshot}
		// Deleting the snapshot from the node fails, after the file is written.
		for name, recipients := range map[string][]age.Recipient{".tar.gz": nil, ".tar.gz.age": {key.Recipient()}} {
			t.Log(target.BackUp(ctx, cluster.Name+name, recipients))
			require.FileExists(t, cluster.Name+name)
		}
	}
	dir, err := state.Open(".", "hosted")
	ok(err)
	ok(cloud.Fixture(dir))
	p := bundletest.NewPublisher(t)
	ok(bundletest.Create(t, p.Client(), "bundle.tar", bundle.Item{Name: "chart", Content: []byte("an archive")},
		bundletest.Image(p.Tag("acme/web:1", p.Manifest("amd64", p.Layer("a layer"))), "amd64")))
}
END
go test -vet=off ./fixture
tar -czf "$here/0559bce.tar.gz" --owner 0 --group 0 -C "$work/out" .
