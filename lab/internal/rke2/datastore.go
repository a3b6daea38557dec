package rke2

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/sirupsen/logrus"
)

// The shared files are one record in etcd, and so in every snapshot. The token names it and encrypts it.
const bootstrapPrefix = "/bootstrap/"

var errOtherToken = errors.New("bootstrap data already found and encrypted with different token")

func bootstrapKey(secret string) string { return bootstrapPrefix + hashOf([]byte(secret))[:12] }

func sealer(secret string) (cipher.AEAD, error) {
	key := sha256.Sum256([]byte(bootstrapPrefix + secret))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// loadBootstrapData returns nil if the database has none.
func loadBootstrapData(ctx context.Context, from etcdctl, secret string, more ...string) (data bootstrapData, err error) {
	var found struct{ Kvs []struct{ Key, Value []byte } }
	if err := from.call(ctx, &found, append([]string{"get", "--prefix", bootstrapPrefix}, more...)...); err != nil || len(found.Kvs) == 0 {
		return nil, err
	}
	for _, record := range found.Kvs {
		if string(record.Key) != bootstrapKey(secret) {
			continue
		}
		sealed, decodeErr := base64.StdEncoding.DecodeString(string(record.Value))
		box, err := sealer(secret)
		if err := errors.Join(decodeErr, err); err != nil {
			return nil, err
		}
		plain, err := box.Open(nil, nil, sealed, nil)
		if err != nil {
			return nil, err
		}
		err = json.Unmarshal(plain, &data)
		return data, err
	}
	return nil, errOtherToken
}

func (s *server) putBootstrapData(ctx context.Context, data bootstrapData, secret string) error {
	plain, encodeErr := json.Marshal(data)
	box, err := sealer(secret)
	if err := errors.Join(encodeErr, err); err != nil {
		return err
	}
	return s.etcd().call(ctx, nil, "put", bootstrapKey(secret), base64.StdEncoding.EncodeToString(box.Seal(nil, nil, plain, nil)))
}

// createBootstrapData is part of every start. It never replaces the record, whatever the start has changed on disk.
func (s *server) createBootstrapData(ctx context.Context) error {
	return retry(ctx, "Waiting to save the bootstrap data", func() error {
		s.rotating.Lock()
		defer s.rotating.Unlock()
		if stored, err := loadBootstrapData(ctx, s.etcd(), s.secret); errors.Is(err, errOtherToken) {
			return fatal{err}
		} else if err != nil || stored != nil {
			return err
		}
		return s.saveBootstrapData(ctx, nil)
	})
}

// saveBootstrapData replaces the whole record with this server's disk, but for the files given.
// That undoes any change which this server has not yet taken up by a restart.
func (s *server) saveBootstrapData(ctx context.Context, instead bootstrapData) error {
	logrus.Info("Saving cluster bootstrap data to datastore")
	data, readErr := readSharedFiles(s.path("server"))
	_, err := loadBootstrapData(ctx, s.etcd(), s.secret)
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	maps.Copy(data, instead)
	return s.putBootstrapData(ctx, data, s.secret)
}

// moveBootstrapData stores the record under a new token. If the old token has none, it does nothing.
func (s *server) moveBootstrapData(ctx context.Context, from, to string) error {
	data, err := loadBootstrapData(ctx, s.etcd(), from)
	switch {
	case err != nil && !errors.Is(err, errOtherToken):
		return err
	case data == nil || from == to:
		return nil
	}
	if err := s.putBootstrapData(ctx, data, to); err != nil {
		return err
	}
	return s.etcd().call(ctx, nil, "del", bootstrapKey(from))
}

// loadOwnBootstrapData reads what this member has, without asking the others. RKE2 always opens a copy
// of the database. A member that still runs gives the same answer sooner.
func (s *server) loadOwnBootstrapData(ctx context.Context) (bootstrapData, error) {
	// After an upgrade, only the release before has been unpacked.
	unpacked, _ := filepath.Glob(s.path("data/*/pods/etcdutl"))
	programs := s.program("pods")
	if len(unpacked) > 0 {
		programs = filepath.Dir(unpacked[len(unpacked)-1])
	} else if err := s.stageControlPlane(ctx); err != nil {
		return nil, err
	}
	if exists(s.manifest("etcd")) {
		running := append(etcdctl{programs + "/etcdctl"}, s.etcd()[1:]...)
		data, err := loadBootstrapData(ctx, running, s.secret, "--consistency=s", "--dial-timeout=1s", "--command-timeout=1s")
		if err == nil || errors.Is(err, errOtherToken) {
			return data, err
		}
	}
	return s.loadFromCopy(ctx, programs)
}

func (s *server) loadFromCopy(ctx context.Context, programs string) (data bootstrapData, err error) {
	logrus.Info("Starting temporary etcd to reconcile with datastore")
	dir, err := os.MkdirTemp("", "etcd")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()

	// etcd takes these addresses for the names of sockets in its directory.
	const client, peer = "unix://client:0", "unix://peer:0"
	member := []string{"data-dir=" + dir + "/data", "name=copy", "initial-cluster=copy=" + peer, "initial-advertise-peer-urls=" + peer}
	if err := run(ctx, programs+"/etcdutl", append([]string{"snapshot", "restore", s.db("etcd/member/snap/db")}, flags(member, "skip-hash-check")...)...); err != nil {
		return nil, err
	}
	etcd := exec.CommandContext(ctx, programs+"/etcd", flags(member, "listen-client-urls="+client, "advertise-client-urls="+client,
		"listen-peer-urls="+peer, "heartbeat-interval=20", "election-timeout=100", "unsafe-no-fsync")...)
	etcd.Dir, etcd.Env = dir, []string{} // or it would tell systemd that the unit is ready
	if err := etcd.Start(); err != nil {
		return nil, err
	}
	defer func() { _, _ = etcd.Process.Kill(), etcd.Wait() }()
	err = retry(ctx, "Failed to test temporary data store connection", func() (err error) {
		if _, err := os.Stat(dir + "/client:0"); err != nil {
			return err
		}
		data, err = loadBootstrapData(ctx, etcdctl{programs + "/etcdctl", "--endpoints=unix://" + dir + "/client:0"}, s.secret)
		if errors.Is(err, errOtherToken) {
			return fatal{err}
		}
		return err
	})
	return data, err
}
