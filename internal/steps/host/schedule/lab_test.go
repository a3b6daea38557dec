//go:build slow

package schedule

import (
	"bytes"
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/bucket"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/hosttest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/tools"
	"github.com/bootstrap-k8s/bootstrap/lab/etcdtest"
	"github.com/bootstrap-k8s/bootstrap/lab/s3test"
)

// The machines have no cluster. Their engine copies a snapshot that a real etcd has given.
func TestOnMachines(t *testing.T) {
	l, machines := hosttest.Start(t, 2)
	machines[0].BecomeSUSE(t) // where sh is bash
	store := s3test.Start(t)
	s3test.SetEnv(t, s3test.Writer)
	endpoint, ca := store.InLab(t, l)
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	etcd, _ := etcdtest.Start(t, "3.5")
	snapshot, err := os.ReadFile(etcd.Save(t))
	require.NoError(t, err)

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "ca.pem"), []byte(ca), 0o600))
	published := config.BackupTools()
	published.Age.ChecksumURL = s3test.AgeChecksums
	s := Step{Cluster: "mgmt", Engine: Engine{Snapshot: `mkdir "${file%/*}"; cp /root/db "$file"`, Database: "/root/db", CAFile: "/root/ca"},
		Contents: func(context.Context) (Contents, error) { return someContents(), nil },
		Settings: &Settings{URL: s3test.Folder(), Endpoint: endpoint, CA: ca, AccessKeyID: s3test.Writer, SecretAccessKey: s3test.Secret,
			Every: time.Hour, Keep: 2, Recipients: []string{key.Recipient().String()}}}
	for _, m := range machines {
		s.Servers = append(s.Servers, m.Node)
		install := tools.Step{Node: m.Node, Tools: tools.ForBackups(published), Downloads: &download.Client{HTTP: l.HTTPClient(), CacheDir: dir}}
		require.NoError(t, steptest.Apply(t, step.New(install)).Err)
		require.NoError(t, server{Node: m.Node}.upload(t.Context(), file{"/root/db", 0o600, string(snapshot)}))
		m.MustRun(t, "echo ours >/root/ca")
	}
	one, two := machines[0], machines[1]
	b, err := bucket.Open(t.Context(), config.Bucket{URL: s.Settings.URL, Endpoint: store.Endpoint}, config.Proxy{})
	require.NoError(t, err)
	stored := func() []string {
		names, err := b.Find(t.Context(), "", 100)
		require.NoError(t, err)
		var all []string
		for _, object := range names {
			all = append(all, object.Name)
		}
		return all
	}
	put := func(names ...string) {
		for _, name := range names {
			_, err := b.Put(t.Context(), name, []byte("x"), "")
			require.NoError(t, err)
		}
	}
	const now = "sleep 1; sh " + scriptFile + " now 2>&1" // names go by the second

	t.Run("a key that cannot write sets nothing up", func(t *testing.T) {
		reader := s
		reader.Settings = new(*s.Settings)
		reader.Settings.AccessKeyID = s3test.Reader
		err := steptest.Apply(t, step.New(reader)).Err
		require.ErrorContains(t, err, "node1 cannot back up")
		assert.ErrorContains(t, err, "AccessDenied")
		assert.NotContains(t, err.Error(), s3test.Secret)
		assert.Empty(t, one.MustRun(t, "ls -A "+folder+"; ls /var/lib | grep bootstrap-backup || true"))
	})

	t.Run("the first backup is whole, and only its recipient opens it", func(t *testing.T) {
		require.NoError(t, steptest.Apply(t, step.New(s)).Err)
		require.Len(t, stored(), 1)
		object, err := b.Get(t.Context(), stored()[0])
		require.NoError(t, err)
		path := filepath.Join(dir, "backup")
		require.NoError(t, os.WriteFile(path, object.Data, 0o600))
		keys := &backup.Keyring{}
		require.NoError(t, keys.AddText("key", key.String()))
		var data bytes.Buffer
		read, err := backup.Read(backup.File(path), func() (*backup.Keyring, error) { return keys, nil }, &data)
		require.NoError(t, err)
		assert.Equal(t, someContents().Files, read.Files)
		assert.Equal(t, snapshot, data.Bytes())
		assert.WithinDuration(t, time.Now(), read.Created, time.Minute)
		script := one.MustRun(t, "cat "+scriptFile)
		for _, secret := range []string{key.String(), "the token", base64.StdEncoding.EncodeToString([]byte("the token"))} {
			assert.NotContains(t, script, secret)
		}
		two.MustRun(t, "systemctl stop "+Unit+".timer")
		steptest.Conform(t, steptest.Subject{New: func() step.Step { return step.New(s) }, Snapshot: two.Snapshot(t, folder),
			Damage: func() { two.MustRun(t, "echo exit >>"+scriptFile) }})
	})

	first, _ := backup.ParseName("mgmt", stored()[0])
	ours := func(taken string) string { return "mgmt-" + taken + "-0123abcd-" + first.Series + ".tar.gz.age" }
	others := []string{"mgmt-2020-01-01T000000-0123abcd-manual.tar.gz.age", "mgmt-2020-01-01T000000-0123abcd-00000000.tar.gz.age",
		"mgmt-2020-01-01T000000-99999999-" + first.Series + ".tar.gz.age", "mgmt-b-2020-01-01T000000-0123abcd-" + first.Series + ".tar.gz.age", "mgmt-notes"}
	put(append(others, ours("2020-01-01T000000"), ours("2020-01-02T000000"))...)

	t.Run("none is taken before it is due, and none goes without a good new one", func(t *testing.T) {
		before := stored()
		two.MustRun(t, "systemctl start "+Unit)
		for damage, want := range map[string]string{
			"printf x | dd of=/root/db bs=1 seek=5000 conv=notrunc":                        "does not end with etcd's checksum",
			"echo theirs >/root/ca":                                                        "holds another cluster",
			"printf '#!/bin/sh\\nexit 2' >/usr/local/bin/tar; chmod +x /usr/local/bin/tar": "cannot pack",
		} {
			t.Run(want, func(t *testing.T) {
				one.Change(t, "cp /root/db /root/good; "+damage, "mv /root/good /root/db; echo ours >/root/ca; rm -f /usr/local/bin/tar")
				assert.Contains(t, one.MustRun(t, "! { "+now+"; }"), want)
			})
		}
		assert.Equal(t, before, stored())
	})

	t.Run("only the oldest of its own series go, whatever a clock has said", func(t *testing.T) {
		one.MustRun(t, now)
		assert.Subset(t, stored(), others)
		assert.Len(t, stored(), len(others)+2)
		assert.NotContains(t, stored(), ours("2020-01-02T000000"))
		future := []string{ours("2999-01-01T000000"), ours("2999-01-02T000000")}
		put(future...)
		before := stored()
		one.MustRun(t, now)
		assert.Len(t, slices.DeleteFunc(stored(), func(name string) bool { return slices.Contains(before, name) }), 1, "the new one stays")
	})

	t.Run("the second server goes on by itself", func(t *testing.T) {
		s.Settings.Every, s.Settings.Keep = time.Second, 9
		require.NoError(t, steptest.Apply(t, step.New(s)).Err)
		one.MustRun(t, "systemctl stop "+Unit+".timer "+Unit)
		before := len(stored())
		require.Eventually(t, func() bool { return len(stored()) > before }, 2*time.Minute, time.Second)
	})

	t.Run("without the key nothing is left but the backups", func(t *testing.T) {
		s.Settings = nil
		require.NoError(t, steptest.Apply(t, step.New(s)).Err)
		for _, m := range machines {
			assert.Empty(t, strings.TrimSpace(m.MustRun(t, "find /etc /var/lib -name '"+Unit+"*'; systemctl list-units --all --no-legend '"+Unit+"*'")))
		}
		assert.NotEmpty(t, stored())
	})
}
