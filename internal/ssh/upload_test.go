package ssh_test

import (
	"bytes"
	"context"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/lab"
)

// midway returns an upload that calls do once, when half of it is read.
func midway(path string, do func()) ssh.Upload {
	const size = 12 << 20
	do = sync.OnceFunc(do)
	return ssh.Upload{Path: path, Mode: 0o644, Root: true, Content: bytes.NewReader(randomBytes(size)), Size: size, Progress: func(sent int64) {
		if sent > size/2 {
			do()
		}
	}}
}

func TestUploadIsAtomicAndPrivate(t *testing.T) {
	t.Parallel()
	// The temporary file belongs to whoever writes it, which tells the two ways apart.
	for writer, settings := range map[string][]string{lab.User: {withSFTP}, "root": nil} {
		t.Run(writer, func(t *testing.T) {
			f := setup(t)
			s := f.sshd(settings...)
			host, dir := f.host(s.as(lab.User)), s.dir+"/bin"
			f.onNode("mkdir %s; echo old >%[1]s/tool", dir)
			state := func() string { output, _ := f.node.Run("cd " + dir + "; ls -A; head -c 9 tool"); return output }

			ctx, cancel := context.WithCancel(t.Context())
			require.ErrorIs(t, host.Upload(ctx, midway(dir+"/tool", cancel)), context.Canceled)
			require.Equal(t, writer+" 600\nold", f.onNode("cd %s; stat -c '%%U %%a' .tool.*; cat tool", dir))

			damage := func() { _, _ = f.node.Run("printf damage | dd conv=notrunc of=$(ls " + dir + "/.tool.*)") }
			f.refused(host.Upload(t.Context(), midway(dir+"/tool", damage)), "damaged on the way")
			require.Equal(t, "tool\nold\n", state())

			cut := io.MultiReader(bytes.NewReader(randomBytes(1<<20)), iotest.ErrReader(io.ErrUnexpectedEOF))
			f.refused(host.Upload(t.Context(), ssh.Upload{Path: dir + "/tool", Root: true, Content: cut}), "content ended after 1048576 bytes")
			require.Equal(t, "tool\nold\n", state())

			f.checkUpload(host, dir+"/tool", 1<<20)
		})
	}
}

func TestUploadDestinations(t *testing.T) {
	f := setup(t)
	s, user := f.sshd(withSFTP), f.user("sh", "NOPASSWD: ALL")
	host := f.host(s.as(user))
	upload := func(path string, size int, root bool) error {
		return host.Upload(t.Context(), ssh.Upload{Path: path, Content: bytes.NewReader(randomBytes(size)), Root: root})
	}
	require.NoError(t, upload(".kube/empty", 0, false))
	require.NoError(t, upload("-large *", 1<<20, false))
	require.Equal(t, user+" 600 0\n"+user+" 600 1048576", f.onNode("cd ~%s; stat -c '%%U %%a %%s' .kube/empty ./-large*", user))

	f.onNode("mkdir -m 700 %s/private", s.dir)
	f.checkUpload(host, s.dir+"/private/sub/file", 1<<20)

	f.refused(upload("/etc/not-mine", 1, false), "uploading /etc/not-mine", "Permission denied")
	f.refused(upload("/etc", 1, true), "/etc is a directory")
	f.refused(host.Upload(t.Context(), ssh.Upload{Path: "short", Content: strings.NewReader("abc"), Size: 4}), "3 bytes, not 4")

	f.onNode("mkdir %s/full; mount -t tmpfs -o size=64k tmpfs %[1]s/full", s.dir)
	f.refused(upload(s.dir+"/full/file", 1<<20, true), "free space")
	require.Empty(t, f.onNode("ls -A %s/full", s.dir))
}

func TestAnUploadThatOutlivedItsRunLeavesALaterOneAlone(t *testing.T) {
	f := setup(t)
	s := f.sshd(withSFTP)
	host, dir := f.host(s.as(lab.User)), s.dir+"/late"
	// The script's first act stalls, once, for this path alone.
	f.onNode(`cat >/usr/local/sbin/.dirname <<'END'
#!/bin/sh
if [ "$2" = %[1]s/file ] && mkdir %[2]s/stalled 2>/dev/null; then
	cut -d ' ' -f 5 /proc/$$/stat >%[2]s/group; until [ -e %[2]s/go ]; do sleep 0.02; done
fi
exec /usr/bin/dirname "$@"
END
		chmod 755 /usr/local/sbin/.dirname; mv /usr/local/sbin/.dirname /usr/local/sbin/dirname`, dir, s.dir)
	ctx, kill := context.WithCancel(t.Context())
	var killed sync.WaitGroup
	killed.Go(func() { _ = host.Upload(ctx, midway(dir+"/file", func() {})) })
	f.eventually(func() bool { _, err := f.node.Run("test -s " + s.dir + "/group"); return err == nil })
	kill()
	killed.Wait()

	require.NoError(t, host.Upload(t.Context(), midway(dir+"/file", func() {
		_, _ = f.node.Run("cd " + s.dir + "; touch go; timeout 30 pidwait -g $(cat group)")
	})))
	require.Equal(t, "file", f.onNode("ls -A %s", dir))
}
