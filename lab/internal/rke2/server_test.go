package rke2

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/options"
)

// newServer returns a server whose files are all in a directory of the test's.
func newServer(t *testing.T, args ...string) *server {
	dir := t.TempDir()
	t.Setenv("RKE2_CONFIG_FILE", filepath.Join(dir, "config.yaml"))
	o, err := options.Parse("server", append(args, "--data-dir="+dir, "--write-kubeconfig="+filepath.Join(dir, "rke2.yaml")))
	require.NoError(t, err)
	cluster, err := newClusterSettings(o)
	require.NoError(t, err)
	return &server{node: &node{Options: o, version: "dev", name: "one", addresses: []string{"192.0.2.1"}, cluster: cluster}}
}

// found starts a first server's supervisor on loopback, and returns the server with its URL.
func found(t *testing.T) (*server, string) {
	s := newServer(t, "--token=right", "--agent-token=agents")
	s.core = fake.NewClientset().CoreV1()
	require.NoError(t, s.bootstrap(t.Context()))
	return s, supervise(t, s)
}

// supervise does what a start does once the shared files are settled, and returns the supervisor's URL.
func supervise(t *testing.T, s *server) string {
	s.ready.Store(true)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	require.NoError(t, s.writeCredentials())
	require.NoError(t, s.serveSupervisor(listener))
	return "https://" + listener.Addr().String()
}

// age makes all of a server's shared files a minute older, in place of waiting.
func age(t *testing.T, dir string) {
	files, err := readSharedFiles(dir)
	require.NoError(t, err)
	for name, file := range files {
		require.NoError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, file.Timestamp.Add(-time.Minute)))
	}
}

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.TrimSpace(string(content))
}

func TestAJoiningServerIsRefused(t *testing.T) {
	_, url := found(t)
	for flag, want := range map[string]string{
		"--token=":       "RKE2_TOKEN is required",
		"--token=wrong":  "not authorized",
		"--token=agents": "not authorized",
		"--token=K10" + strings.Repeat("0", 64) + "::server:right": "token CA hash does not match",
		"--cluster-cidr=10.0.0.0/16":                               "critical configuration value mismatch between servers",
		"--cluster-domain=other":                                   "critical configuration value mismatch between servers",
		"--server=http://127.0.0.1:9345":                           "only https:// URLs are supported",
	} {
		assert.ErrorContains(t, newServer(t, "--server="+url, "--token=right", flag).bootstrap(t.Context()), want, flag)
	}
}

func TestAJoiningServerGetsTheAuthoritiesUnlessItHasNewerOnes(t *testing.T) {
	first, url := found(t)
	join := []string{"--server=" + url, "--token=" + read(t, first.path("server/token")), "--cluster-dns=10.43.0.10"}
	second := newServer(t, join...)
	require.NoError(t, second.bootstrap(t.Context()))
	assert.Equal(t, read(t, first.tls("etcd/peer-ca.key")), read(t, second.tls("etcd/peer-ca.key")))

	age(t, first.path("server"))
	stray := newServer(t, join...)
	require.NoError(t, stray.createSharedFiles())
	assert.ErrorContains(t, stray.bootstrap(t.Context()), "newer than datastore")
}

func TestANodeNameBelongsToItsFirstPassword(t *testing.T) {
	_, url := found(t)
	apply := func(token, password string) error {
		remote, err := dialSupervisor(t.Context(), url, "node", token)
		require.NoError(t, err)
		_, err = requestGrant(t.Context(), remote, application{"worker", password, []string{"192.0.2.2"}})
		return err
	}
	assert.EqualError(t, apply("wrong", "first"), "not authorized")
	assert.NoError(t, apply("agents", "first"))
	assert.NoError(t, apply("right", "first"))
	assert.ErrorContains(t, apply("agents", "second"), "Node password rejected, duplicate hostname")
}

func TestJoiningEtcd(t *testing.T) {
	s := newServer(t)
	s.member = "one-aaaaaaaa"
	founder := member{Name: "one-two-bbbbbbbb", PeerURLs: []string{"https://192.0.2.9:2380"}}

	initial, listed, err := s.planJoin([]member{founder, {PeerURLs: []string{"https://192.0.2.1:2380"}, IsLearner: true}})
	require.NoError(t, err)
	assert.True(t, listed, "an interrupted join is taken up again")
	assert.Equal(t, "one-aaaaaaaa=https://192.0.2.1:2380,one-two-bbbbbbbb=https://192.0.2.9:2380", initial)

	_, _, err = s.planJoin([]member{founder, {Name: "one-cccccccc", PeerURLs: []string{"https://192.0.2.1:2380"}}})
	assert.ErrorContains(t, err, "duplicate node name found")
}

func TestAStartRenewsOnlyWhatIsRotatedOrAboutToEnd(t *testing.T) {
	t.Setenv("CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS", "119")
	s, _ := found(t)
	t.Setenv("CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS", "")
	renewed := func() bool {
		before, _ := os.ReadFile(s.tls("client-admin.crt"))
		require.NoError(t, s.writeCredentials())
		return strings.TrimSpace(string(before)) != read(t, s.tls("client-admin.crt"))
	}
	command := func(args ...string) string {
		var out bytes.Buffer
		require.NoError(t, Run(t.Context(), "dev", append(args, "--data-dir", s.DataDir), &out))
		return out.String()
	}
	assert.Contains(t, command("certificate", "check", "--output=table"), "WARNING")
	assert.True(t, renewed())
	assert.NotContains(t, command("certificate", "check", "--output=table"), "WARNING")
	assert.False(t, renewed())

	ca := read(t, s.tls("client-ca.crt"))
	command("certificate", "rotate")
	assert.True(t, renewed())
	assert.Equal(t, ca, read(t, s.tls("client-ca.crt")))
}
