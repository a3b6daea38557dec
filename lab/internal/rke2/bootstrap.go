package rke2

import (
	"bytes"
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/pki"
)

const (
	bootstrapPrefix  = "/bootstrap/"
	encryptionConfig = `{"kind":"EncryptionConfiguration","apiVersion":"apiserver.config.k8s.io/v1","resources":[{"resources":["secrets"],
"providers":[{"aescbc":{"keys":[{"name":"aescbckey","secret":%q}]}},{"identity":{}}]}]}`
)

var errOtherToken = errors.New("bootstrap data already found and encrypted with different token")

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

// bootstrap settles the token and the shared files: those on disk, another server's, or new ones.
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
	case stored != "" && stored != s.secret:
		return fmt.Errorf("failed to reconcile with local datastore: %w", errOtherToken)
	}
	logrus.Info("Managed etcd cluster bootstrap already complete and initialized")
	return nil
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
	key := sha256.Sum256([]byte(rand.Text()))
	_, keyErr := keep(s.tls("service.key"), string(serviceKey))
	_, err := keep(s.path("server/cred/encryption-config.json"), fmt.Sprintf(encryptionConfig, base64.StdEncoding.EncodeToString(key[:])))
	return errors.Join(failures, keyErr, err)
}

func (s *server) readSharedFiles() (bootstrapData, error) {
	names := []string{"tls/service.key", "cred/encryption-config.json"}
	for file := range authorities() {
		names = append(names, "tls/"+file+".crt", "tls/"+file+".key")
	}
	data := bootstrapData{}
	for _, name := range names {
		content, readErr := os.ReadFile(s.path("server", name))
		info, err := os.Stat(s.path("server", name))
		if err := errors.Join(readErr, err); err != nil {
			return nil, err
		}
		data[name] = sharedFile{content, info.ModTime()}
	}
	return data, nil
}

func (s *server) writeSharedFiles(data bootstrapData) (err error) {
	for name, file := range data {
		path := s.path("server", name)
		err = errors.Join(err, write(path, file.Content), os.Chtimes(path, file.Timestamp, file.Timestamp))
	}
	return err
}

func (s *server) offer(context.Context, struct{}) (offer, error) {
	files, err := s.readSharedFiles()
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
	var newer []string
	own, _ := s.readSharedFiles() // none on a fresh machine
	for name, file := range own {
		if other := theirs.Files[name]; !bytes.Equal(file.Content, other.Content) && file.Timestamp.After(other.Timestamp) {
			newer = append(newer, s.path("server", name))
		}
	}
	if len(newer) > 0 {
		return sentence(strings.Join(newer, ", ") + " newer than datastore and could cause a cluster outage. " +
			"Remove the file(s) from disk and restart to be recreated from datastore.")
	}
	s.peers = []string{theirs.Etcd}
	return s.writeSharedFiles(theirs.Files)
}

func (s *server) bootstrapKey() string { return bootstrapPrefix + hashOf([]byte(s.secret))[:12] }

func (s *server) sealer() (cipher.AEAD, error) {
	key := sha256.Sum256([]byte(bootstrapPrefix + s.secret))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// saveBootstrapData puts the shared files into etcd, and so into every snapshot, encrypted with the token.
func (s *server) saveBootstrapData(ctx context.Context) error {
	return retry(ctx, "Waiting to save the bootstrap data", func() error {
		if stored, err := s.loadBootstrapData(ctx, s.etcd()); errors.Is(err, errOtherToken) {
			return fatal{err}
		} else if err != nil || stored != nil {
			return err
		}
		data, readErr := s.readSharedFiles()
		plain, encodeErr := json.Marshal(data)
		sealer, err := s.sealer()
		if err := errors.Join(readErr, encodeErr, err); err != nil {
			return fatal{err}
		}
		return s.etcd().call(ctx, nil, "put", s.bootstrapKey(), base64.StdEncoding.EncodeToString(sealer.Seal(nil, nil, plain, nil)))
	})
}

// loadBootstrapData returns nil if the database has none.
func (s *server) loadBootstrapData(ctx context.Context, from etcdctl) (data bootstrapData, err error) {
	var found struct{ Kvs []struct{ Value []byte } }
	if err := from.call(ctx, &found, "get", "--prefix", bootstrapPrefix); err != nil || len(found.Kvs) == 0 {
		return nil, err
	}
	sealed, decodeErr := base64.StdEncoding.DecodeString(string(found.Kvs[0].Value))
	sealer, err := s.sealer()
	if err := errors.Join(decodeErr, err); err != nil {
		return nil, err
	}
	plain, err := sealer.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, errOtherToken
	}
	err = json.Unmarshal(plain, &data)
	return data, err
}
