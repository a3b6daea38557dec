package rke

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strings"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/templates"
	apiserver "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"sigs.k8s.io/yaml"
)

// keepsSecretsKey says why the key that encrypts Secrets is not RKE's to replace, or "".
func keepsSecretsKey(stored *cluster.FullState) string {
	switch settings := stored.DesiredState.RancherKubernetesEngineConfig.Services.KubeAPI.SecretsEncryptionConfig; {
	case settings == nil || !settings.Enabled:
		return "Secrets are not encrypted in this cluster"
	case settings.CustomConfig != nil:
		return "it is yours, under secrets_encryption_config"
	}
	return ""
}

// withNewSecretsKey returns RKE's file with a new key to write with. The others stay, to read with.
func withNewSecretsKey(file string) (string, error) {
	keys, err := secretsKeysIn(file)
	if err != nil {
		return "", err
	}
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // it never fails
	key := apiserver.Key{Name: "key-" + strings.ToLower(rand.Text()[:8]), Secret: base64.StdEncoding.EncodeToString(secret)}
	return secretsKeyFile(append([]apiserver.Key{key}, keys...))
}

func withFirstSecretsKey(file string) (string, error) {
	keys, err := secretsKeysIn(file)
	if err != nil {
		return "", err
	}
	return secretsKeyFile(keys[:1])
}

func secretsKeysIn(file string) ([]apiserver.Key, error) {
	var parsed apiserver.EncryptionConfiguration
	// The parser's message could quote a key.
	if yaml.Unmarshal([]byte(file), &parsed) == nil && len(parsed.Resources) == 1 && len(parsed.Resources[0].Providers) > 0 {
		if first := parsed.Resources[0].Providers[0].AESCBC; first != nil && len(first.Keys) > 0 {
			return first.Keys, nil
		}
	}
	return nil, errors.New("the key that encrypts Secrets is not stored as RKE stores it")
}

func secretsKeyFile(keys []apiserver.Key) (string, error) {
	return templates.CompileTemplateFromMap(templates.MultiKeyEncryptionProviderFile, struct{ KeyList []apiserver.Key }{keys})
}
