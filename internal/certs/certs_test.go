package certs

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
)

var names = Names{DNS: []string{"*.example.test", "rancher.example.test"}, IPs: []string{"198.51.100.7", "2001:db8::1"}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSourceConforms(t *testing.T) {
	dir := must(state.Open(t.TempDir(), "mgmt"))
	steptest.Conform(t, steptest.Subject{
		New:      func() step.Step { return step.New(&Source{Cluster: "mgmt", State: dir, Names: names}) },
		Snapshot: func() string { text, _, _ := dir.Read(state.Authority); return string(text) },
		Damage:   func() { require.NoError(t, dir.Remove(state.Authority)) },
	})
}

func TestATruncatedAuthorityIsNeverAcceptedOrReplaced(t *testing.T) {
	text := must(must(NewAuthority("mgmt", names, time.Now())).Marshal())
	for length := range len(text) - 1 {
		_, err := ParseAuthority(text[:length])
		require.Error(t, err, "cut at %d of %d", length, len(text))
	}
	dir := must(state.Open(t.TempDir(), "mgmt"))
	require.NoError(t, dir.Write(state.Authority, text[:900]))
	require.ErrorContains(t, steptest.Apply(t, step.New(&Source{State: dir})).Err, "authority.pem is damaged")
	require.Equal(t, text[:900], must(os.ReadFile(dir.Path(state.Authority))))
}

func TestAnAdoptedCertificateThatIsGoneIsNotTakenForAWrongPath(t *testing.T) {
	dir := must(state.Open(t.TempDir(), "mgmt"))
	for path, hint := range map[string]string{dir.Path(state.AdoptedCertificate): "state pull", dir.Root() + "/mine.pem": "Correct the path"} {
		_, err := (&Source{State: dir, Own: OwnFiles{Cert: path, Key: path}}).Identity()
		require.Contains(t, fail.HintOf(err), hint)
	}
}

func TestAnyNamesGiveALeafThatVerifiesUnderTheSameRoot(t *testing.T) {
	authority := must(ParseAuthority(must(must(NewAuthority("mgmt", names, time.Now())).Marshal())))
	require.Equal(t, authority.Root.NotAfter, authority.Intermediate.NotAfter)
	rapid.Check(t, func(t *rapid.T) {
		dns := rapid.SliceOfN(rapid.StringMatching(`[a-z][a-z0-9]{0,60}(\.[a-z]{1,40}){0,3}`), 1, 4).Draw(t, "dns")
		wanted := Names{DNS: dns, IPs: names.IPs}
		authority := must(authority.Reissue(wanted, time.Now()))
		id := &Identity{Names: wanted, Root: authority.Root, Authority: authority}
		issued := must(id.Pair(time.Now()))
		// A clock that runs an hour behind must accept it too.
		require.NoError(t, id.CheckPair(issued, time.Now().Add(-time.Hour)))
		chain := must(Parse(issued.Chain))
		require.Equal(t, []*x509.Certificate{authority.Intermediate}, chain[1:])
		for _, name := range id.Names.All() {
			require.NoError(t, chain[0].VerifyHostname(name))
		}
	})
}

func TestCheckPairNamesWhatIsWrong(t *testing.T) {
	now := time.Now()
	authority, other := must(NewAuthority("mgmt", names, now)), must(NewAuthority("mgmt", names, now))
	id := &Identity{Names: names, Root: authority.Root, Authority: authority}
	good := must(authority.Issue(names, now))
	require.NoError(t, id.CheckPair(must(authority.Issue(Names{DNS: []string{"Rancher.example.test", "*.example.test"}, IPs: names.IPs}, now)), now))
	require.ErrorContains(t, id.CheckPair(must(other.Issue(names, now)), now), "not trusted")
	require.ErrorContains(t, id.CheckPair(must(authority.Issue(Names{DNS: names.DNS}, now)), now), "not for")
	require.ErrorContains(t, id.CheckPair(good, now.Add(340*24*time.Hour)), "expires on")
	require.ErrorContains(t, id.CheckPair(Pair{good.Chain, must(authority.Issuer()).Key}, now), "do not form a pair")
	require.ErrorContains(t, id.CheckPair(Pair{Encode(must(Parse(good.Chain))[0]), good.Key}, now), "not trusted")
}

type ownFixture struct {
	leaf, intermediate, root, key string
}

func newOwnFixture(issued time.Time) ownFixture {
	authority := must(NewAuthority("corp", names, issued))
	p := must(authority.Issue(names, issued))
	return ownFixture{string(Encode(must(Parse(p.Chain))[0])), string(Encode(authority.Intermediate)), string(Encode(authority.Root)), string(p.Key)}
}

func loadOwn(t *testing.T, cert, key, ca string, wanted ...string) (*Identity, error) {
	t.Helper()
	write := func(content string) string {
		if content == "" {
			return ""
		}
		path := filepath.Join(t.TempDir(), "file.pem")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	return LoadOwn(OwnFiles{write(cert), write(key), write(ca)}, Names{DNS: wanted}, time.Now())
}

func TestOwnCertificateAsPeopleSaveIt(t *testing.T) {
	f := newOwnFixture(time.Now())
	chain := f.leaf + f.intermediate
	for name, files := range map[string][3]string{
		"clean":                {chain, f.key, f.root},
		"reversed":             {f.root + f.intermediate + f.leaf, f.key, f.root},
		"root in the chain":    {chain + f.root, f.key, ""},
		"intermediate with CA": {f.leaf, f.key, f.intermediate + f.root},
		"all in one file":      {f.key + chain + f.root, chain + f.key, ""},
		"CRLF":                 {strings.ReplaceAll(chain, "\n", "\r\n"), strings.ReplaceAll(f.key, "\n", "\r\n"), f.root},
		"CR":                   {strings.ReplaceAll(chain, "\n", "\r"), f.key, f.root},
		"byte-order marks":     {"\ufeff" + f.leaf + "\ufeff" + f.intermediate, "\ufeff" + f.key, f.root},
		"UTF-16":               {must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(chain)), f.key, f.root},
		"no newline between":   {strings.TrimSpace(f.leaf) + f.intermediate, f.key, f.root},
		"indented":             {"  " + strings.ReplaceAll(chain, "\n", "\n  "), f.key, f.root},
		"bag attributes":       {"Bag Attributes\n  friendlyName: x\n" + chain, f.key, f.root},
	} {
		id, err := loadOwn(t, files[0], files[1], files[2], "a.example.test")
		require.NoError(t, err, name)
		require.Equal(t, Pair{[]byte(chain), []byte(f.key)}, must(id.Pair(time.Now())), name)
		require.Equal(t, f.root, string(Encode(id.Root)), name)
	}
	id := must(loadOwn(t, chain, f.key, f.root))
	require.Equal(t, "rancher.example.test", id.Names.Host())
	require.True(t, slices.Equal(names.All(), id.Names.All()))
}

func TestOwnCertificateFaultsAreNamed(t *testing.T) {
	f, other := newOwnFixture(time.Now()), newOwnFixture(time.Now())
	old, future := newOwnFixture(time.Now().AddDate(-2, 0, 0)), newOwnFixture(time.Now().AddDate(0, 1, 0))
	chain := f.leaf + f.intermediate
	der, _ := pem.Decode([]byte(f.leaf))
	for _, c := range []struct{ cert, key, ca, name, want string }{
		{chain, other.key, f.root, "a.example.test", "is not the key"},
		{chain, f.key, other.root, "a.example.test", "no valid chain"},
		{f.leaf, f.key, f.root, "a.example.test", "no valid chain"},
		{chain, f.key, "", "a.example.test", "no valid chain"},
		{chain, f.key, f.root, "a.b.example.test", "does not cover a.b.example.test"},
		{old.leaf + old.intermediate, old.key, old.root, "a.example.test", "expired on"},
		{future.leaf + future.intermediate, future.key, future.root, "a.example.test", "not valid before"},
		{chain, "-----BEGIN ENCRYPTED PRIVATE KEY-----\n", f.root, "a.example.test", "is encrypted"},
		{string(der.Bytes), f.key, f.root, "a.example.test", "no PEM certificate"},
		{chain[:len(chain)-80], f.key, f.root, "a.example.test", "only 1 of its 2"},
		{strings.Repeat("x", 2<<20), f.key, f.root, "a.example.test", "larger than 1 MiB"},
	} {
		_, err := loadOwn(t, c.cert, c.key, c.ca, c.name)
		require.ErrorContains(t, err, c.want)
	}
}

func TestAStoredPairIsComparedByContent(t *testing.T) {
	f, other := newOwnFixture(time.Now()), newOwnFixture(time.Now())
	chain := f.leaf + f.intermediate
	id := must(loadOwn(t, chain, f.key, f.root))
	check := func(chain, key string) error { return id.CheckPair(Pair{[]byte(chain), []byte(key)}, time.Now()) }
	require.NoError(t, check(strings.TrimSpace(chain), strings.TrimSpace(f.key)), "no final newline")
	require.NoError(t, check(strings.ReplaceAll(chain, "\n", "\r\n"), f.key), "CRLF")
	require.NoError(t, check("subject=x\n"+chain+"\n"+f.root, f.key), "with a comment and the root")
	require.ErrorContains(t, check(other.leaf+other.intermediate, other.key), "not the configured certificate")
	require.ErrorContains(t, check(f.leaf, f.key), "intermediate certificates")
	require.ErrorContains(t, check(chain+other.intermediate, f.key), "intermediate certificates")
}

// The system's roots are read once in a process, so this test runs in one of its own.
func TestACABundleWithoutARoot(t *testing.T) {
	const fixture = "BOOTSTRAP_TEST_PUBLIC_CA"
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE sets the system's roots only on Linux")
	}
	if os.Getenv(fixture) == "" {
		public, roots := newOwnFixture(time.Now()), filepath.Join(t.TempDir(), "roots.pem")
		require.NoError(t, os.WriteFile(roots, []byte(public.root), 0o600))
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "SSL_CERT_FILE="+roots, fixture+"="+public.leaf+"|"+public.intermediate+"|"+public.key)
		said, err := child.CombinedOutput()
		require.NoError(t, err, string(said))
		return
	}
	parts, private := strings.Split(os.Getenv(fixture), "|"), newOwnFixture(time.Now())
	leaf, intermediate, key := parts[0], parts[1], parts[2]
	for _, cert := range []string{leaf, leaf + intermediate} {
		id, err := loadOwn(t, cert, key, intermediate)
		require.NoError(t, err)
		require.Nil(t, id.Root)
		require.Equal(t, leaf+intermediate, string(must(id.Pair(time.Now())).Chain))
	}
	_, err := loadOwn(t, leaf+intermediate, key, private.root)
	require.Contains(t, fail.HintOf(err), "Leave ca_file out")

	id, err := loadOwn(t, private.leaf+private.root, private.key, private.intermediate)
	require.NoError(t, err)
	require.Equal(t, private.root, string(Encode(id.Root)))
	_, err = loadOwn(t, private.leaf, private.key, private.intermediate)
	require.Contains(t, fail.HintOf(err), "ca_file holds no root")
}
