package rke2

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/pki"
)

// clockSkew is how many seconds younger than the datastore's a file must be to count as newer.
const clockSkew = 3

// bootstrapData holds the files that all servers share, by their path under server/.
type bootstrapData map[string]sharedFile

type sharedFile struct {
	Content   []byte
	Timestamp time.Time
}

// offer is what a joining server gets from one that is in the cluster.
type offer struct {
	Cluster clusterSettings
	Files   bootstrapData
	Etcd    string // a client URL
}

// authorities maps each CA's file to the start of its name.
func authorities() map[string]string {
	return map[string]string{
		"server-ca": "rke2-server", "client-ca": "rke2-client", "request-header-ca": "rke2-request-header",
		"etcd/server-ca": "etcd-server", "etcd/peer-ca": "etcd-peer",
	}
}

func (s *server) tls(name string) string { return s.path("server/tls", name) }

// bootstrap settles the token and the shared files: the datastore's, another server's, or new ones.
func (s *server) bootstrap(ctx context.Context) error {
	joining := s.Server != "" && !s.hasEtcdData()
	if joining && s.Token == "" {
		return errors.New("RKE2_TOKEN is required to join a cluster")
	}
	given, stored, err := s.tokens()
	if err != nil {
		return err
	}
	s.secret = cmp.Or(given, stored, randomText(26))
	switch {
	case joining:
		return s.joinCluster(ctx)
	case !s.hasEtcdData():
		logrus.Info("Managed etcd cluster initializing")
		return s.createSharedFiles()
	}
	logrus.Info("Managed etcd cluster bootstrap already complete and initialized")
	return s.resume(ctx)
}

// resume takes up what has changed since the last start. It asks the server in the settings, or else
// reads this member's own data, which needs no quorum and may be behind.
func (s *server) resume(ctx context.Context) error {
	if s.Server != "" && s.Token != "" {
		brief, cancel := context.WithTimeout(ctx, 15*time.Second)
		defer cancel()
		var theirs offer
		remote, err := dialSupervisor(brief, s.Server, "server", s.Token)
		if err == nil {
			err = remote.call(brief, "/v1-rke2/server-bootstrap", nil, &theirs)
		}
		if err == nil {
			return s.takeSharedFiles(theirs.Files)
		}
		logrus.Warnf("Unable to reconcile with remote datastore: %v", err)
	}
	data, err := s.loadOwnBootstrapData(ctx)
	if err != nil {
		return fmt.Errorf("failed to reconcile with local datastore: %w", err)
	}
	return s.takeSharedFiles(data)
}

// tokens returns the password in the settings and the one in server/token. Either may be empty.
func (s *server) tokens() (given, stored string, err error) {
	content, _ := os.ReadFile(s.path("server/token"))
	fromFile, fileErr := parseToken(strings.TrimSpace(string(content)))
	fromSettings, err := parseToken(s.Token)
	return fromSettings.password, fromFile.password, errors.Join(err, fileErr)
}

func (s *server) createSharedFiles() error {
	_, serviceKey, failures := pki.NewKey()
	for file, name := range authorities() {
		if !exists(s.tls(file + ".crt")) {
			ca, err := pki.NewAuthority(name)
			failures = errors.Join(failures, err, ca.Write(s.tls(file)))
		}
	}
	_, keyErr := keep(s.tls("service.key"), string(serviceKey))
	return errors.Join(failures, keyErr, s.createEncryptionConfig())
}

// readSharedFiles reads a directory that is laid out like server/, and passes over what is missing.
func readSharedFiles(dir string) (bootstrapData, error) {
	names := []string{serviceKeyFile, passwdFile, encryptionConfigFile, encryptionStateFile}
	for file := range authorities() {
		names = append(names, "tls/"+file+".crt", "tls/"+file+".key")
	}
	data := bootstrapData{}
	for _, name := range names {
		info, err := os.Stat(dir + "/" + name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		content, readErr := os.ReadFile(dir + "/" + name)
		if err := errors.Join(readErr, err); err != nil {
			return nil, err
		}
		data[name] = sharedFile{content, info.ModTime()}
	}
	return data, nil
}

// takeSharedFiles replaces the files on disk with the datastore's, unless one of them differs and is newer.
func (s *server) takeSharedFiles(data bootstrapData) error {
	logrus.Info("Reconciling bootstrap data between datastore and disk")
	for _, dir := range []string{"cred", "tls", "tls/etcd"} {
		if entries, _ := os.ReadDir(s.path("server", dir)); len(entries) == 0 {
			return s.writeSharedFiles(data)
		}
	}
	own, err := readSharedFiles(s.path("server"))
	if err != nil {
		return err
	}
	var newer []string
	changed := false
	for _, name := range slices.Sorted(maps.Keys(data)) {
		if !bytes.Equal(own[name].Content, data[name].Content) {
			changed = true
			if own[name].Timestamp.Unix()-data[name].Timestamp.Unix() >= clockSkew {
				newer = append(newer, s.path("server", name))
			}
		}
	}
	switch {
	case len(newer) > 0:
		return sentence(strings.Join(newer, ", ") + " newer than datastore and could cause a cluster outage. " +
			"Remove the file(s) from disk and restart to be recreated from datastore.")
	case changed:
		logrus.Warn("Updating bootstrap data on disk from datastore")
		return s.writeSharedFiles(data)
	}
	return nil
}

func (s *server) writeSharedFiles(data bootstrapData) (err error) {
	for name, file := range data {
		path := s.path("server", name)
		err = errors.Join(err, write(path, file.Content), os.Chtimes(path, file.Timestamp, file.Timestamp))
	}
	return err
}

// offer opens the datastore's record with the caller's token. Without a quorum, or once the token
// has been rotated, that fails, and the caller gets the files on disk, however old they are.
func (s *server) offer(ctx context.Context, _ struct{}) (offer, error) {
	files, err := loadBootstrapData(ctx, s.etcd(), s.accepted.server)
	if files == nil {
		logrus.Warnf("Failed to retrieve HTTP bootstrap data from datastore; falling back to disk: %v", err)
		files, err = readSharedFiles(s.path("server"))
	}
	return offer{s.cluster, files, s.etcdURL(clientPort)}, err
}

func (s *server) joinCluster(ctx context.Context) error {
	remote, err := dialSupervisor(ctx, s.Server, "server", s.Token)
	if err != nil {
		return fmt.Errorf("failed to check if bootstrap data has been initialized: failed to validate token: %w", err)
	}
	var theirs offer
	if err = remote.call(ctx, "/v1-rke2/server-bootstrap", nil, &theirs); err == nil {
		err = s.cluster.mustMatch(theirs.Cluster)
	}
	if err != nil {
		return fmt.Errorf("failed to validate server configuration: %w", err)
	}
	s.peers = []string{theirs.Etcd}
	return s.takeSharedFiles(theirs.Files)
}
