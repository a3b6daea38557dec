package sshconfig

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzLookup holds that any file gives either usable settings or an error with its line, and the same with Windows' line ends.
func FuzzLookup(f *testing.F) {
	f.Add("Host web-? !web-9 # servers\n\tHostName=%h.example.test\n\tUser \"de ploy\"\n\tPort 2222\n\tIdentityFile ~/%r@%h:%p\n", "web-1")
	f.Add("Match final host *.test !user root\n ProxyJump ops@bastion:2200,inner\n IdentitiesOnly yes\nHost *\n HostName [::1]\n", "db")
	f.Add("Tag a\nMatch tagged a,b originalhost=db\n ProxyCommand ssh -W %h:%p gate\n IdentityAgent ${HOME}/agent\n UserKnownHostsFile %d/a 'b c'\n", "db")
	f.Fuzz(func(t *testing.T, text, host string) {
		if lower := strings.ToLower(strings.NewReplacer(`"`, "", "'", "").Replace(text)); strings.Contains(lower, "exec") || strings.Contains(lower, "include") {
			t.Skip("would run a command, or read files outside the test")
		}
		lookUp := func(text string) (Settings, error) {
			return (&Config{main: parse("config", text)}).Lookup(t.Context(), Query{Host: host, DefaultUser: "admin"})
		}
		settings, err := lookUp(text)
		again, errAgain := lookUp(strings.ReplaceAll(text, "\n", " \r\n\n"))
		require.Equal(t, err == nil, errAgain == nil)
		if err != nil {
			require.Regexp(t, `^config:\d+: `, err.Error())
			return
		}
		require.Equal(t, settings, again)
		require.True(t, 0 < settings.Port && settings.Port < 1<<16, settings.Port)
		require.NotEmpty(t, settings.User)
	})
}
