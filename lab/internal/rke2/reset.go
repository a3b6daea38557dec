package rke2

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sirupsen/logrus"
)

// reset makes this server the only member of its cluster, with a snapshot's data if one is named.
func (s *server) reset(ctx context.Context) error {
	given, stored, err := s.tokens()
	s.secret, s.member = cmp.Or(given, stored), s.newMemberName()
	switch {
	case err != nil:
		return err
	case s.secret == "":
		return errors.New(s.path("server/token") + " does not exist, please pass --token to complete the restoration")
	case s.RestorePath == "" && exists(s.db("reset-flag")):
		return sentence("Managed etcd cluster membership was previously reset, please remove the cluster-reset flag and start rke2 normally. " +
			"If you need to perform another cluster reset, you must first manually delete the " + s.db("reset-flag") + " file")
	}
	if err := inTurn(ctx, s.stageControlPlane, s.restore, s.standAlone); err != nil {
		return err
	}
	logrus.Info("Managed etcd cluster membership has been reset, restart without --cluster-reset flag now. " +
		"Backup and delete ${datadir}/server/db on each peer etcd server and rejoin the nodes")
	return nil
}

func (s *server) restore(ctx context.Context) error {
	if s.RestorePath == "" {
		return nil
	}
	// RKE2 has changed to this directory by now, so a relative path starts there.
	snapshot := s.RestorePath
	if !filepath.IsAbs(snapshot) {
		snapshot = s.path("server", snapshot)
	}
	info, err := os.Stat(snapshot)
	switch {
	case err != nil:
		return fmt.Errorf("etcd: snapshot path does not exist: %s", s.RestorePath)
	case info.IsDir():
		return fmt.Errorf("etcd: snapshot path must be a file, not a directory: %s", s.RestorePath)
	case strings.HasSuffix(snapshot, ".zip"):
		if snapshot, err = decompress(snapshot); err != nil {
			return err
		}
	}
	// As in RKE2, the old data is moved before the snapshot or the token has been checked.
	if err := s.setEtcdAside(); err != nil {
		return err
	}
	// The new cluster's own id keeps out the old members, whose etcd may still run.
	return etcdctl{s.program("pods/etcdutl")}.call(ctx, nil, append([]string{"snapshot", "restore", snapshot}, flags([]string{
		"data-dir=" + s.db("etcd"), "name=" + s.member, "initial-cluster=" + s.member + "=" + s.etcdURL(peerPort),
		"initial-advertise-peer-urls=" + s.etcdURL(peerPort), "initial-cluster-token=" + s.member,
	})...)...)
}

func decompress(archive string) (string, error) {
	reader, err := zip.OpenReader(archive)
	if err != nil {
		return "", err
	}
	defer func() { _ = reader.Close() }()
	if len(reader.File) != 1 {
		return "", errors.New("unexpected compressed etcd snapshot contents")
	}
	content, err := fs.ReadFile(reader, reader.File[0].Name)
	path := strings.TrimSuffix(archive, ".zip")
	return path, errors.Join(err, write(path, content))
}

// standAlone runs etcd on ports of its own, to drop the other members and to take the shared files out of it.
func (s *server) standAlone(ctx context.Context) error {
	const address = "http://127.0.0.1:2399"
	if err := errors.Join(write(s.db("etcd/name"), []byte(s.member)), write(s.db("reset-flag"), nil), os.RemoveAll(s.db("etcd/initial-cluster"))); err != nil {
		return err
	}
	etcd := exec.CommandContext(ctx, s.program("pods/etcd"), flags([]string{
		"name=" + s.member, "data-dir=" + s.db("etcd"), "force-new-cluster", "election-timeout=500",
		"listen-client-urls=" + address, "advertise-client-urls=" + address, "listen-peer-urls=http://127.0.0.1:2400",
	})...)
	if err := etcd.Start(); err != nil {
		return err
	}
	defer func() { _, _ = etcd.Process.Signal(os.Interrupt), etcd.Wait() }()

	temporary := etcdctl{s.program("pods/etcdctl"), "--endpoints=" + address}
	return retry(ctx, "Waiting for etcd", func() error {
		data, err := loadBootstrapData(ctx, temporary, s.secret)
		switch {
		case errors.Is(err, errOtherToken):
			return fatal{err}
		case err != nil:
			return err
		case data == nil:
			return fatal{errors.New("no bootstrap data found in datastore - check server token value and verify datastore integrity")}
		}
		members, err := temporary.members(ctx)
		if err != nil || len(members) != 1 {
			return errors.Join(err, errors.New("etcd still has more than one member"))
		}
		return errors.Join(temporary.call(ctx, nil, "member", "update", members[0].id(), "--peer-urls="+s.etcdURL(peerPort)),
			s.writeSharedFiles(data), s.writeUsers(), s.writeTokens(), os.RemoveAll(s.tls(servingCache)))
	})
}
