package rke2

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

func TestANewTokenKeepsTheIdentityAlone(t *testing.T) {
	old := testToken
	for range 3 {
		next := old.next()
		require.Equal(t, testToken.identity(), next.identity())
		require.NotContains(t, next.server+next.forAgents(), old.server[:16])
		require.NotContains(t, next.server+next.forAgents(), old.forAgents()[:16])
		require.NotContains(t, next.forAgents(), next.server[:16])
		old = next
	}
}

// A colleague's record is from before a rekey that has reached some of the servers, or all.
func TestAnOlderRecordTakesUpAFinishedRekey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := running(t, rapid.StringMatching(`s[sc]{0,2}a?`).Draw(t, "kinds"), "{}")
		old, next, servers := o.token, o.token.next(), o.machines.servers()
		reached := rapid.IntRange(1, len(servers)).Draw(t, "reached")
		for _, m := range o.machines {
			m.seen["password"] = []string{base64.StdEncoding.EncodeToString([]byte(old.forNode(m.Name) + "\n"))}
			if i := slices.Index(servers, m); i < reached {
				m.config.withTokens(m, next, "")
			}
			require.Equal(t, old.identity(), m.identity())
		}
		current := o.stored.updated(o.machines, nil)
		if reached < len(servers) {
			require.Equal(t, old, current.Token)
			require.ErrorIs(t, o.refuse(), engine.ErrRekeying)
			return
		}
		require.Equal(t, next, current.Token)
		stored, err := parseRecord(current.text())
		require.NoError(t, err)
		require.Equal(t, rekeyedFormat, stored.Format)

		// A machine that is rebuilt gets the password that the cluster knows its name by.
		rebuilt := blankMachine(1, 's')
		o.token, o.passwords = stored.Token, stored.Passwords
		files := o.files(rebuilt, way{})
		password := files[slices.IndexFunc(files, func(f file) bool { return f.path == passwordFile })]
		require.Equal(t, old.forNode(rebuilt.Name), strings.TrimSpace(password.text))
	})
}

func TestWhenAnAPIServerHasReadItsKeys(t *testing.T) {
	const reload = `apiserver_encryption_config_controller_automatic_reload_last_timestamp_seconds{apiserver_id_hash="sha256:1",status=`
	for metrics, want := range map[string]bool{
		"process_start_time_seconds 1.7000001e+09\n":                                         true,
		"process_start_time_seconds 1.6e+09\n":                                               false,
		"process_start_time_seconds 1.6e+09\n" + reload + `"success"} 1.70000005e+09` + "\n": true,
		"process_start_time_seconds 1.6e+09\n" + reload + `"failure"} 1.70000005e+09` + "\n": false,
	} {
		require.Equal(t, want, loadedSince([]byte(metrics), 1700000000), metrics)
	}
}
