package rke2

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	encryptionConfigFile = "cred/encryption-config.json"
	encryptionStateFile  = "cred/encryption-state.json" // not JSON: it holds the annotation
	encryptionHash       = "rke2.io/encryption-config-hash"
	controlPlaneRole     = "node-role.kubernetes.io/control-plane"
	encryptionConfig     = `{"kind":"EncryptionConfiguration","apiVersion":"apiserver.config.k8s.io/v1",` +
		`"resources":[{"resources":["secrets"],"providers":[{"aescbc":{"keys":%s}},{"identity":{}}]}]}`

	stageStart, stagePrepare, stageRotate = "start", "prepare", "rotate"
	stageActive, stageFinished            = "reencrypt_active", "reencrypt_finished"
)

// reloads finds how often the API server has taken up new keys, in its metrics.
var reloads = regexp.MustCompile(`(?m)^apiserver_encryption_config_controller_automatic_reloads_total\{.*status="success".*\} (\S+)$`)

// encryptionKey is one of a list, whose first encrypts.
type encryptionKey struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
}

func newEncryptionKey(name string) encryptionKey {
	key := encryptionKey{name, make([]byte, 32)}
	_, _ = rand.Read(key.Secret) // it never fails
	return key
}

func (s *server) createEncryptionConfig() error {
	if !exists(s.path("server", encryptionConfigFile)) {
		if err := s.writeEncryptionKeys([]encryptionKey{newEncryptionKey("aescbckey")}); err != nil {
			return err
		}
	}
	state, err := s.encryptionState(stageStart)
	if err != nil || exists(s.path("server", encryptionStateFile)) {
		return err
	}
	return write(s.path("server", encryptionStateFile), []byte(state))
}

func (s *server) encryptionKeys() ([]encryptionKey, error) {
	content, err := os.ReadFile(s.path("server", encryptionConfigFile))
	if err != nil {
		return nil, err
	}
	var config struct {
		Resources []struct {
			Providers []struct {
				AESCBC struct{ Keys []encryptionKey }
			}
		}
	}
	if err := json.Unmarshal(content, &config); err != nil {
		return nil, err
	}
	if len(config.Resources) == 0 || len(config.Resources[0].Providers) == 0 || len(config.Resources[0].Providers[0].AESCBC.Keys) == 0 {
		return nil, notPlayed("other providers than aescbc")
	}
	return config.Resources[0].Providers[0].AESCBC.Keys, nil
}

func (s *server) writeEncryptionKeys(keys []encryptionKey) error {
	list, err := json.Marshal(keys)
	return errors.Join(err, write(s.path("server", encryptionConfigFile), fmt.Appendf(nil, encryptionConfig, list)))
}

// encryptionState is the annotation for a stage with the keys that are on disk.
func (s *server) encryptionState(stage string) (string, error) {
	content, err := os.ReadFile(s.path("server", encryptionConfigFile))
	return stage + "-" + hashOf(content), err
}

func (s *server) annotateEncryption(ctx context.Context, state string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, encryptionHash, state)
	_, err := s.core.Nodes().Patch(ctx, s.name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// enterStage records a stage. One that is under way is only on the Node, so a restart forgets it.
func (s *server) enterStage(ctx context.Context, stage string) error {
	state, err := s.encryptionState(stage)
	if err == nil {
		err = s.annotateEncryption(ctx, state)
	}
	if err != nil || stage == stageActive {
		return err
	}
	if err := write(s.path("server", encryptionStateFile), []byte(state)); err != nil {
		return err
	}
	return s.saveBootstrapData(ctx, nil)
}

func (s *server) ownStage(ctx context.Context) (stage, hash string, err error) {
	node, err := s.core.Nodes().Get(ctx, s.name, metav1.GetOptions{})
	if err != nil {
		return "", "", err
	}
	stage, hash, found := strings.Cut(node.Annotations[encryptionHash], "-")
	if !found {
		return "", "", fmt.Errorf("missing annotation on node %s", s.name)
	}
	return stage, hash, nil
}

// compareServers looks at every server's Node that has the annotation, whether or not it runs.
func (s *server) compareServers(ctx context.Context) error {
	nodes, err := s.core.Nodes().List(ctx, metav1.ListOptions{LabelSelector: controlPlaneRole + "=true"})
	if err != nil {
		return err
	}
	var first, want string
	for _, node := range nodes.Items {
		switch state, annotated := node.Annotations[encryptionHash]; {
		case annotated && first == "":
			first, want = node.Name, state
		case annotated && state != want:
			return fmt.Errorf("hash does not match between %s and %s", first, node.Name)
		}
	}
	return nil
}

func (s *server) requireStage(ctx context.Context, allowed ...string) error {
	if err := s.compareServers(ctx); err != nil {
		return err
	}
	stage, hash, err := s.ownStage(ctx)
	onDisk, readErr := s.encryptionState(stage)
	switch err := errors.Join(err, readErr); {
	case err != nil:
		return err
	case !slices.Contains(allowed, stage):
		return fmt.Errorf("incorrect stage: %s found on node %s", stage, s.name)
	case onDisk != stage+"-"+hash:
		return fmt.Errorf("invalid hash: %s found on node %s", hash, s.name)
	}
	return nil
}

// advanceEncryption changes this server and the datastore. The other servers keep their keys until they restart.
func (s *server) advanceEncryption(ctx context.Context, request encryptionRequest) error {
	if !s.ready.Load() {
		return errStarting
	}
	after := map[string][]string{
		"prepare": {stageStart, stageFinished}, "rotate": {stagePrepare}, "reencrypt": {stageRotate}, "rotate-keys": {stageStart, stageFinished},
	}
	if err := s.requireStage(ctx, after[request.Verb]...); err != nil && !request.Force {
		return err
	}
	keys, err := s.encryptionKeys()
	if err != nil {
		return err
	}
	fresh := newEncryptionKey("aescbckey-" + time.Now().Format(time.RFC3339))
	switch last := len(keys) - 1; request.Verb {
	case "prepare":
		return s.changeKeys(ctx, append(keys, fresh), stagePrepare)
	case "rotate":
		return s.changeKeys(ctx, slices.Concat(keys[last:], keys[:last]), stageRotate)
	case "reencrypt":
		return s.startReencryption(ctx, request.Skip)
	}
	return s.rotateKeys(ctx, append([]encryptionKey{fresh}, keys...))
}

func (s *server) changeKeys(ctx context.Context, keys []encryptionKey, stage string) error {
	if err := s.writeEncryptionKeys(keys); err != nil {
		return err
	}
	return s.enterStage(ctx, stage)
}

// startReencryption does not ask whether the API server has taken up the keys on disk.
func (s *server) startReencryption(ctx context.Context, keepKey bool) error {
	if err := s.enterStage(ctx, stageActive); err != nil {
		return err
	}
	go func() {
		s.rotating.Lock()
		defer s.rotating.Unlock()
		if err := s.reencrypt(ctx, keepKey); err != nil {
			logrus.Error(err)
		}
	}()
	return nil
}

// rotateKeys saves nothing until the end. Up to then, this server's disk has the only copy of the new key.
func (s *server) rotateKeys(ctx context.Context, keys []encryptionKey) error {
	before, err := s.countReloads(ctx)
	if err == nil {
		err = s.enterStage(ctx, stageActive)
	}
	if err == nil {
		err = s.writeEncryptionKeys(keys)
	}
	if err != nil {
		return err
	}
	// RKE2 waits 60 s for what happens once a minute. The lab's machines are slow.
	wait, cancel := context.WithTimeout(ctx, 65*time.Second)
	defer cancel()
	for {
		if now, err := s.countReloads(ctx); err != nil {
			return err
		} else if now != before {
			return s.reencrypt(ctx, false)
		}
		if !sleep(wait, 2*time.Second) {
			return fmt.Errorf("%w: apiserver has not reloaded encryption configuration", wait.Err())
		}
	}
}

func (s *server) countReloads(ctx context.Context) (string, error) {
	metrics, err := s.core.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if found := reloads.FindSubmatch(metrics); found != nil {
		return string(found[1]), err
	}
	return "0", err
}

// reencrypt writes every Secret back, and drops the last key, even if it is the only one. A Secret that a webhook refuses ends it.
func (s *server) reencrypt(ctx context.Context, keepKey bool) error {
	secrets, err := s.core.Secrets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		if _, err := s.core.Secrets(secret.Namespace).Update(ctx, &secret, metav1.UpdateOptions{}); err != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("failed to update secret: %w", err)
		}
	}
	logrus.Infof("reencrypted %d secrets", len(secrets.Items))
	if keepKey {
		state, err := os.ReadFile(s.path("server", encryptionStateFile))
		if err != nil {
			return err
		}
		return s.annotateEncryption(ctx, string(state))
	}
	keys, err := s.encryptionKeys()
	if err != nil {
		return err
	}
	return s.changeKeys(ctx, keys[:len(keys)-1], stageFinished)
}
