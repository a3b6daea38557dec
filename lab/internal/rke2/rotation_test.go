package rke2

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/pki"
)

// pair is two servers' supervisors on loopback, which share one real etcd and a fake API.
type pair struct {
	t        *testing.T
	one, two *running
	etcd     *exec.Cmd
	core     corev1client.CoreV1Interface
}

type running struct {
	*server
	url string
}

func newPair(t *testing.T) *pair {
	programs := cache.Default().Path("etcd", "3.6")
	if !exists(programs) || cache.Default().CheckOwner() != nil {
		t.Skip("needs the lab's etcd: run `go run ./lab/cmd/lab build`")
	}
	sockets, err := os.MkdirTemp("", "etcd") //nolint:usetesting // a test's own directory is too long for a socket
	require.NoError(t, err)
	p := &pair{t: t, core: fake.NewClientset().CoreV1()}
	p.one, p.two = &running{server: newServer(t, "--token=old", "--agent-token=agents")}, &running{server: newServer(t, "--token=old", "--agent-token=agents")}
	p.two.name = "two"
	etcdctl := fmt.Sprintf("#!/bin/sh\ncase $1 in *https*) shift 4; set -- --endpoints=unix://%s/client:0 \"$@\"; esac\nexec %s/etcdctl \"$@\"\n", sockets, programs)
	for _, s := range []*running{p.one, p.two} {
		require.NoError(t, errors.Join(write(s.program("pods/etcdctl"), []byte(etcdctl)), os.Chmod(s.program("pods/etcdctl"), 0o700), write(s.manifest("etcd"), nil),
			link(programs+"/etcd", s.program("pods/etcd")), link(programs+"/etcdutl", s.program("pods/etcdutl"))))
		// With the images marked as unpacked, nothing is ever pulled.
		require.NoError(t, errors.Join(write(s.program(".hardened-etcd"), nil), write(s.program(".hardened-kubernetes"), nil)))
		_, err := p.core.Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.name, Labels: map[string]string{controlPlaneRole: "true"}}}, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	require.NoError(t, errors.Join(p.one.bootstrap(t.Context()), p.one.writeUsers()))
	age(t, p.one.path("server"))

	p.etcd = exec.CommandContext(t.Context(), programs+"/etcd", flags([]string{
		"data-dir=" + p.one.db("etcd"), "listen-client-urls=unix://client:0", "advertise-client-urls=unix://client:0",
		"listen-peer-urls=unix://peer:0", "heartbeat-interval=20", "election-timeout=100", "unsafe-no-fsync",
	})...)
	p.etcd.Dir = sockets
	require.NoError(t, p.etcd.Start())
	t.Cleanup(func() { _, _ = p.etcd.Wait(), os.RemoveAll(sockets) })
	require.NoError(t, p.one.createBootstrapData(t.Context()))
	require.NoError(t, p.restart(p.one))
	p.two.Server = p.one.url
	require.NoError(t, p.restart(p.two))
	require.NoError(t, link(p.one.db(""), p.two.db("")))
	p.two.Server = ""
	return p
}

// restart goes through a start, but for the programs that it would run.
func (p *pair) restart(r *running) error {
	ctx := p.t.Context()
	r.server = &server{node: r.node, core: p.core}
	if err := r.bootstrap(ctx); err != nil {
		return err
	}
	r.url = supervise(p.t, r.server)
	return cmp.Or(r.createBootstrapData(ctx), r.annotateEncryption(ctx, read(p.t, r.path("server", encryptionStateFile))))
}

func (p *pair) run(r *running, args ...string) (string, error) {
	var out bytes.Buffer
	err := Run(p.t.Context(), "dev", append(args, "--data-dir="+r.DataDir, "--server="+r.url), &out)
	return out.String(), err
}

func (p *pair) must(r *running, args ...string) string {
	out, err := p.run(r, args...)
	require.NoError(p.t, err)
	return out
}

func TestANewToken(t *testing.T) {
	p := newPair(t)
	_, err := p.run(p.one, "token", "rotate", "--new-token=abcdef.0123456789abcdef")
	require.ErrorContains(t, err, "token error ID")
	p.must(p.one, "token", "rotate", "--new-token=new")
	assert.Regexp(t, "::server:new$", read(t, p.one.path("server/token")))
	_, err = p.run(p.one, "secrets-encrypt", "status")
	assert.ErrorContains(t, err, "not authorized", "the supervisor still wants the old token")
	_, err = p.run(p.two, "certificate", "rotate-ca", "--path=nowhere")
	assert.ErrorContains(t, err, "certificate error ID", "the other server can no longer save")
	assert.ErrorIs(t, p.restart(p.two), errOtherToken)

	// A server that has not restarted lets the old token in, which leaves passwd newer than the datastore's.
	age(t, p.one.path("server"))
	require.NoError(t, p.one.saveBootstrapData(t.Context(), nil))
	p.two.Server = p.one.url
	assert.ErrorIs(t, p.restart(p.two), errOtherToken)
	p.two.Token = "new"
	assert.ErrorContains(t, p.restart(p.two), "cred/passwd newer than datastore")
	require.NoError(t, os.Remove(p.two.path("server", passwdFile)))
	require.NoError(t, p.restart(p.two))
	assert.Equal(t, passwords{"new", "agents"}, p.two.accepted)

	require.NoError(t, p.etcd.Process.Signal(os.Interrupt))
	_ = p.etcd.Wait()
	require.NoError(t, os.Remove(p.one.manifest("etcd")))
	assert.ErrorIs(t, p.one.bootstrap(t.Context()), errOtherToken, "read from a copy of the database")
	p.one.Token = "new"
	assert.NoError(t, p.one.bootstrap(t.Context()))
}

func TestANewAgentTokenLastsOnlyOnceItIsSaved(t *testing.T) {
	p := newPair(t)
	p.one.AgentToken, p.two.AgentToken = "others", "others"
	require.NoError(t, p.restart(p.one))
	assert.ErrorContains(t, p.restart(p.one), "cred/passwd newer than datastore")
	require.NoError(t, os.Remove(p.one.path("server", passwdFile)))
	require.NoError(t, p.restart(p.one))

	t.Setenv("RKE2_TOKEN", "old")
	p.must(p.one, "token", "rotate", "--new-token=old")
	for _, s := range []*running{p.one, p.two, p.two} {
		require.NoError(t, p.restart(s))
		assert.Equal(t, passwords{"old", "others"}, s.accepted)
	}
}

func TestNewAuthorities(t *testing.T) {
	p, staged := newPair(t), t.TempDir()
	for file, name := range authorities() {
		ca, err := pki.NewAuthority(name + "-next")
		require.NoError(t, errors.Join(err, ca.Write(filepath.Join(staged, "tls", file))))
	}
	_, key, err := pki.NewKey()
	require.NoError(t, errors.Join(err, write(staged+"/"+serviceKeyFile, slices.Concat(key, []byte(read(t, p.one.tls("service.key")))))))
	before, oldToken := read(t, p.one.tls("server-ca.crt")), read(t, p.one.path("server/token"))

	_, err = p.run(p.one, "certificate", "rotate-ca", "--path="+staged)
	require.ErrorContains(t, err, "certificate error ID")
	p.must(p.one, "certificate", "rotate-ca", "--path="+staged, "--force")
	assert.Equal(t, before, read(t, p.one.tls("server-ca.crt")))

	require.NoError(t, errors.Join(p.restart(p.one), p.restart(p.two)))
	assert.Contains(t, read(t, p.two.tls("etcd/peer-server-client.crt")), read(t, staged+"/tls/etcd/peer-ca.crt"))
	assert.Equal(t, string(key), read(t, p.two.tls("service.current.key"))+"\n")
	_, err = dialSupervisor(t.Context(), p.one.url, "node", oldToken)
	assert.ErrorContains(t, err, "token CA hash does not match")
	_, err = dialSupervisor(t.Context(), p.two.url, "node", "agents")
	assert.ErrorContains(t, err, "CA cert validation failed", "only the server that ran the command has a new certificate")

	require.NoError(t, errors.Join(p.one.mergeServingCertificate(t.Context(), true), p.two.mergeServingCertificate(t.Context(), false)))
	_, err = dialSupervisor(t.Context(), p.two.url, "node", read(t, p.one.path("server/agent-token")))
	assert.NoError(t, err)
}

func TestASaveUndoesWhatTheServerHasNotTakenUp(t *testing.T) {
	p, staged := newPair(t), t.TempDir()
	ca, err := pki.NewAuthority("next")
	require.NoError(t, errors.Join(err, ca.Write(staged+"/tls/client-ca")))
	p.must(p.one, "certificate", "rotate-ca", "--path="+staged, "--force")
	require.NoError(t, p.restart(p.one))
	p.must(p.two, "token", "rotate", "--new-token=old")
	assert.ErrorContains(t, p.restart(p.one), "tls/client-ca.key newer than datastore")
}

func TestWhatNeedsForce(t *testing.T) {
	s, _ := found(t)
	current, err := readSharedFiles(s.path("server"))
	require.NoError(t, err)
	next, err := pki.NewAuthority("next")
	require.NoError(t, err)
	const file = "tls/server-ca.crt"
	old := current[file].Content
	check := func(name string, parts ...[]byte) error {
		return checkAuthorities(current, bootstrapData{name: {Content: slices.Concat(parts...)}})
	}
	assert.ErrorContains(t, check(file, old), "only a single certificate")
	assert.NoError(t, check(file, old, next.Certificate))
	assert.ErrorContains(t, check(file, next.Certificate, old), "cannot be verified using old CA chain")
	assert.ErrorContains(t, check("tls/server-ca.key", next.Key), "cannot be loaded")
	assert.ErrorContains(t, check(serviceKeyFile, next.Key), "old ServiceAccount signing key not in")
	assert.NoError(t, check(serviceKeyFile, next.Key, current[serviceKeyFile].Content))

	both := slices.Concat(old, next.Certificate)
	assert.Equal(t, hashOf(both), hashOfCA(both), "two unrelated roots are hashed as a file")
}

func TestNewKeysForSecretsReachTheOthersAtTheirRestart(t *testing.T) {
	p := newPair(t)
	status := func(s *running) (report encryptionReport) {
		require.NoError(t, json.Unmarshal([]byte(p.must(s, "secrets-encrypt", "status", "--output", "json")), &report))
		return report
	}
	assert.Equal(t, encryptionReport{Stage: "start", ActiveKey: "AES-CBC aescbckey", Enable: true, HashMatch: true}, status(p.two))
	_, err := p.run(p.one, "secrets-encrypt", "rotate")
	require.ErrorContains(t, err, "secret-encrypt error ID")

	p.must(p.one, "secrets-encrypt", "prepare")
	assert.Equal(t, "hash does not match between one and two", status(p.two).HashError)
	_, err = p.run(p.one, "secrets-encrypt", "rotate")
	require.Error(t, err)
	require.NoError(t, p.restart(p.two))
	p.must(p.one, "secrets-encrypt", "rotate")
	require.NoError(t, p.restart(p.two))
	assert.Equal(t, []string{"AES-CBC aescbckey"}, status(p.two).InactiveKeys)

	require.NoError(t, p.one.reencrypt(t.Context(), false))
	require.NoError(t, p.restart(p.two))
	assert.Empty(t, status(p.two).InactiveKeys)
	assert.Regexp(t, `Stage: reencrypt_finished\n.*All hashes match\n(?s:.*) \* +AES-CBC +aescbckey-2`, p.must(p.two, "secrets-encrypt", "status"))
}
