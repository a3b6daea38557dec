package schedule

import (
	"encoding/base64"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

func recipient(t *testing.T) string {
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	return key.Recipient().String()
}

func someContents() Contents {
	return Contents{ClusterID: "0123abcd", Kubernetes: "v1.32.6", Files: map[string][]byte{
		"state/rke2.json": []byte("the token"), "state/authority.pem": []byte("with the root's key"),
		"config/bootstrap.yaml": []byte("version: 1"),
	}}
}

// settled returns what Observe would see of two servers after Apply.
func settled(t *testing.T, s Step) State {
	seen := State{contents: someContents()}
	b, _ := s.blueprint(seen)
	b.Series = "feedf00d"
	require.NoError(t, b.seal(seen.contents.Files))
	for rank := range 2 {
		lines := "ca 00\nActiveState active\nUnitFileState enabled\nNeedDaemonReload no\n"
		for _, f := range b.files(rank, "00") {
			lines += fmt.Sprintf("file %s %o %s\n", f.path, f.mode, base64.StdEncoding.EncodeToString([]byte(f.text)))
		}
		one := server{Node: host.Node{Node: config.Node{Name: fmt.Sprint("n", rank)}}, seen: host.ParseLines(lines)}
		one.record, one.sealed = parseScript(one.file(scriptFile).text)
		seen.servers = append(seen.servers, one)
	}
	return seen
}

func TestWhatAnEditDoes(t *testing.T) {
	first, second := recipient(t), recipient(t)
	colleague := func(seen *State) {
		seen.contents.Files["state/authority.pem"], seen.contents.Lacking = []byte("without"), []string{"state/authority.pem"}
	}
	for name, c := range map[string]struct {
		edit func(*Step, *State)
		want string
	}{
		"nothing":       {func(*Step, *State) {}, `^\[\]$`},
		"more are kept": {func(s *Step, _ *State) { s.Settings.Keep++ }, `change their settings \[\{keep 3 4\}\]  false\}`},
		"fewer are":     {func(s *Step, _ *State) { s.Settings.Keep-- }, "deletes all but the newest 2"},
		"a new secret":  {func(s *Step, _ *State) { s.Settings.SecretAccessKey = "hunter3" }, `change their settings \[\]  false\}`},
		"recipients":    {func(s *Step, _ *State) { s.Settings.Recipients = []string{second} }, "changes who can open"},
		"no key":        {func(s *Step, _ *State) { s.Settings = nil }, "delete .* no longer backs itself up"},
		"a new state":   {func(_ *Step, seen *State) { seen.contents.Files["state/rke2.json"] = []byte("x") }, "bring the keys"},
		"another CA":    {func(_ *Step, seen *State) { seen.servers[1].seen["ca"] = []string{"11"} }, `^\[\{update scheduled backups on n1 write`},
		"a dead timer":  {func(_ *Step, seen *State) { delete(seen.servers[0].seen, "ActiveState") }, "have their timer run"},
		"no tar":        {func(_ *Step, seen *State) { seen.servers[0].seen["lacks"] = []string{"tar"} }, "n0 lacks tar"},
		"a newer one":   {func(_ *Step, seen *State) { seen.servers[0].record.Version++ }, "format version 2"},
		"a new cluster": {func(_ *Step, seen *State) { seen.contents.ClusterID = "99999999" }, "create .* every 1h0m0s to s3://b/f"},

		"a follow-up takes no setting": {func(s *Step, _ *State) { s.Keep, s.Settings.Keep = true, 1 }, `^\[\]$`},
		"nor starts a schedule":        {func(s *Step, seen *State) { s.Keep, seen.contents.ClusterID = true, "99999999" }, `^\[\]$`},
		"a colleague drops no key":     {func(_ *Step, seen *State) { colleague(seen) }, `^\[\]$`},
		"not even for other recipients": {func(s *Step, seen *State) {
			colleague(seen)
			s.Settings.Recipients = []string{second}
		}, "lacks keys in state/authority.pem"},
	} {
		s := Step{Cluster: "c", Settings: &Settings{URL: "s3://b/f", Every: time.Hour, Keep: 3, Recipients: []string{first}, SecretAccessKey: "hunter2"}}
		seen := settled(t, s)
		c.edit(&s, &seen)
		diff, err := s.Diff(seen)
		said := fmt.Sprint(diff.Changes)
		if err != nil {
			said = err.Error()
		}
		assert.Regexp(t, c.want, said, name)
		assert.NotContains(t, said, "hunter", name)
	}
}

// Such a file would otherwise stay in every backup, and be copied to the other servers.
func TestADamagedSealedFileIsNotReused(t *testing.T) {
	s := Step{Settings: &Settings{Recipients: []string{recipient(t)}}}
	const name = "state/rke2.json"
	held := settled(t, s).servers[0]
	script, whole := held.file(scriptFile).text, held.sealed[name].base64
	require.NotEmpty(t, whole)
	for i := range len(whole) {
		for _, damaged := range []string{whole[:i], whole[:i] + "A" + whole[i+1:]} {
			_, sealed := parseScript(strings.Replace(script, whole, damaged, 1))
			_, reused := sealed[name]
			require.Equal(t, damaged == whole, reused, "%d of %d characters, damaged at %d", len(damaged), len(whole), i)
			require.Contains(t, sealed, "state/authority.pem")
		}
	}
}

func TestSettingsStayTextInTheScript(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("a '\"\\$`(){};#\n\té*")), 1, 12, -1).Draw(t, "text")
		b := blueprint{engine: Engine{Snapshot: ":"}, record: record{Version: 1, Settings: Settings{SecretAccessKey: text, Recipients: []string{text}}}}
		script := b.script(0, "")
		parsed, _ := parseScript(script)
		require.Equal(t, b.record, parsed)
		settings := strings.TrimSuffix(script, backupScript) + `store_settings; printf %s "$AWS_SECRET_ACCESS_KEY|$recipients"`
		out, err := exec.CommandContext(t.Context(), "sh", "-c", settings).Output()
		require.NoError(t, err)
		require.Equal(t, text+"|"+text, string(out))
	})
}

func TestTheThirdServerActsBeforeABackupIsOverdue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := Settings{Every: time.Duration(rapid.IntRange(60, 720*3600).Draw(t, "seconds")) * time.Second}
		require.Less(t, s.dueAfter(2)+s.tick(), OverdueAfter(s.Every))
		require.Greater(t, s.dueAfter(1), s.dueAfter(0)+s.tick())
	})
}
