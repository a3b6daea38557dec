package sshconfig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func write(t *testing.T, path, text string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func home(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("SHELL", "/bin/sh")
	return dir
}

func lookUp(t *testing.T, text, host string) (Settings, error) {
	config, err := Load(write(t, ExpandHome("~/.ssh/config"), text))
	require.NoError(t, err)
	return config.Lookup(t.Context(), Query{Host: host, DefaultUser: LocalUser()})
}

const everyday = `# work
Include ~/.ssh/conf.d/*.conf nothing-here
Host = "web 1" web-? !web-9 # the web servers
	HostName=%h.example.test
	uSeR "deploy"
	IdentityFile "/keys/a b"
	IdentityFile /keys/second
Host db
  Port = 2222
  Include scoped
  ProxyCommand none
Match host *.example.test !user root
  ProxyJump ops@bastion:2200,inner
  IdentitiesOnly yes
Match originalhost db,cache exec "test %h = db"
  HostKeyAlias database
Match !host db exec false
  Port 1
Match final host web-2.example.test
  Port 2022
Host *.example.test
  HostKeyAlias second-pass
Host *
  ProxyJump last
  ServerAliveInterval 30
`

// The oracle is OpenSSH itself.
func TestAgreesWithOpenSSH(t *testing.T) {
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("ssh is not installed")
	}
	dir := home(t)
	write(t, dir+"/.ssh/conf.d/1.conf", "Host cache\nPort 11\nHost other\n")
	write(t, dir+"/.ssh/conf.d/2.conf", "Host cache\nPort 12\nUser two\n")
	write(t, dir+"/.ssh/conf.d/.hidden.conf", "Port 13\n")
	write(t, dir+"/.ssh/scoped", "User dba\nHost *\nIdentitiesOnly yes")
	for _, host := range []string{"web-1", "web-2", "web-9", "db", "cache", "10.0.0.1"} {
		s, err := lookUp(t, everyday, host)
		require.NoError(t, err)
		output, err := exec.CommandContext(t.Context(), "ssh", "-G", "-F", dir+"/.ssh/config", host).Output()
		require.NoError(t, err)
		theirs := func(keyword string) string {
			var values []string
			for _, match := range regexp.MustCompile(`(?m)^`+keyword+` ([^~].*)$`).FindAllStringSubmatch(string(output), -1) {
				values = append(values, match[1])
			}
			return strings.Join(values, ",")
		}
		for keyword, ours := range map[string]string{
			"hostname": s.HostName, "user": s.User, "port": fmt.Sprint(s.Port), "hostkeyalias": s.HostKeyAlias,
			"proxyjump": strings.Join(s.ProxyJump, ","), "identityfile": strings.Join(s.IdentityFiles, ","),
			"identitiesonly": map[bool]string{true: "yes", false: "no"}[s.IdentitiesOnly],
		} {
			require.Equal(t, theirs(keyword), ours, "%s of %s", keyword, host)
		}
	}
}

func TestAnyWayOfSavingGivesTheSameSettings(t *testing.T) {
	home(t)
	want, err := lookUp(t, everyday, "web-1")
	require.NoError(t, err)
	for name, text := range map[string]string{
		"CRLF and BOM":   "\ufeff" + strings.ReplaceAll(everyday, "\n", "\r\n"),
		"UTF-16":         "\xff\xfe" + strings.Join(strings.Split(everyday, ""), "\x00") + "\x00",
		"no-break space": strings.ReplaceAll(everyday, " ", "\u00a0"),
		"other programs and hosts": "UseKeychain yes\nFutureOption \"\nHost other\nPort none\nUser \"a\nProxyCommand %z\nInclude config\n" +
			"Match future thing\nPort 3\nMatch\nPort 4\nMatch all\n" + everyday,
	} {
		got, err := lookUp(t, text, "web-1")
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestTokens(t *testing.T) {
	dir := home(t)
	t.Setenv("KEYS", "/keys")
	t.Setenv("AGENT", "/run/agent")
	s, err := lookUp(t, `Tag prod
		Match tagged prod localnetwork 127.0.0.0/8
		IdentityFile %d/%r@%h:%p-%n-100%%
		IdentityFile ${KEYS}/k
		IdentityFile ${NOT_SET_ANYWHERE}/k
		IdentityFile C:\Users\me\key
		CertificateFile ~/a\ cert
		IdentityAgent $AGENT
		UserKnownHostsFile ~/one "~/t wo"
		GlobalKnownHostsFile none
		ProxyCommand sh -c "nc %h %p" # ${HOME}
		HostName real
		User me
		Port 2`, "alias")
	require.NoError(t, err)
	require.Equal(t, Settings{
		HostName: "real", User: "me", Port: 2,
		IdentityFiles:    []string{dir + "/me@real:2-alias-100%", "/keys/k", `C:\Users\me\key`},
		CertificateFiles: []string{dir + "/a cert"}, IdentityAgent: "/run/agent",
		KnownHostsFiles: []string{dir + "/one", dir + "/t wo"}, ProxyCommand: `sh -c "nc real 2" # ${HOME}`,
	}, s)
}

func TestMatchExecRunsOnlyWhenItMatters(t *testing.T) {
	dir := home(t)
	_, err := lookUp(t, "Match exec \"touch %d/ran\"\nForwardAgent yes\nMatch host other exec \"touch %d/ran\"\nUser x", "node")
	require.NoError(t, err)
	require.NoFileExists(t, dir+"/ran")
}

func TestMistakesThatApplyNameTheLine(t *testing.T) {
	home(t)
	for text, says := range map[string]string{
		"\nPort 99999":                 `config:2: port: "99999" is not a port`,
		"User":                         "config:1: user: the value is missing",
		"HostName a b":                 "takes one value",
		`IdentityFile "open`:           "quote is not closed",
		"IdentityFile 100%z":           `unknown token "%z"`,
		"IdentitiesOnly perhaps":       "neither yes nor no",
		"Include config config":        "include itself",
		"User a;b\nProxyCommand nc %r": "into a shell command",
	} {
		_, err := lookUp(t, text, "node")
		require.ErrorContains(t, err, says)
	}
	_, err := Load(write(t, ExpandHome("~/huge"), strings.Repeat("#", MaxFileSize+1)))
	require.ErrorContains(t, err, "larger than 32 MiB")
}

func TestWildcardAgreesWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab*?]{0,7}`).Draw(t, "pattern")
		name := rapid.StringMatching(`[ab]{0,8}`).Draw(t, "name")
		expression := "^" + strings.NewReplacer("*", ".*", "?", ".").Replace(pattern) + "$"
		require.Equal(t, regexp.MustCompile(expression).MatchString(name), wildcard(pattern, name))
	})
}
