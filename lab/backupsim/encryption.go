package backupsim

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// An encryption is the API server's EncryptionConfiguration, which the real operator reads with the API server's own code.
// Of its providers only aesgcm is played. Objects of a resource that it does not name are stored in the clear.
type encryption struct {
	metav1.TypeMeta
	Resources []struct {
		Resources []string
		Providers []struct {
			AESGCM struct{ Keys []key }
		}
	}
}

type key struct {
	Name   string
	Secret []byte
}

func (o *Operator) readEncryption(ctx context.Context, secretName string) (e encryption, _ error) {
	if secretName == "" {
		return e, nil
	}
	secret, err := o.client.CoreV1().Secrets(o.namespace).Get(ctx, secretName, metav1.GetOptions{})
	if err != nil {
		return e, err
	}
	text, found := secret.Data["encryption-provider-config.yaml"]
	if !found {
		return e, errors.New("no encryptionConfig provided")
	}
	if yaml.UnmarshalStrict(text, &e) != nil || e.APIVersion != "apiserver.config.k8s.io/v1" || e.Kind != "EncryptionConfiguration" {
		return e, errors.New("the Secret holds no EncryptionConfiguration with aesgcm")
	}
	return e, nil
}

// cipherFor returns nil for a resource that stays in the clear.
func (e encryption) cipherFor(p place) (aead cipher.AEAD, prefix string, _ error) {
	names := []string{p.GroupResource().String(), "*." + p.Group, "*.*"}
	for _, rule := range e.Resources {
		if !slices.ContainsFunc(rule.Resources, func(name string) bool { return slices.Contains(names, name) }) {
			continue
		}
		if len(rule.Providers) == 0 || len(rule.Providers[0].AESGCM.Keys) == 0 {
			return nil, "", errors.New("a resource has no key")
		}
		first := rule.Providers[0].AESGCM.Keys[0]
		block, err := aes.NewCipher(first.Secret)
		if err != nil {
			return nil, "", err
		}
		aead, err = cipher.NewGCMWithRandomNonce(block)
		return aead, "k8s:enc:aesgcm:v1:" + first.Name + ":", err
	}
	return nil, "", nil
}

// authenticated binds an encrypted object to its name.
func (p place) authenticated() []byte {
	return []byte(strings.TrimPrefix(p.namespace+"#"+p.name, "#"))
}

// seal gives a JSON string in place of the object.
func (e encryption) seal(p place, object []byte) ([]byte, error) {
	aead, prefix, err := e.cipherFor(p)
	if aead == nil {
		return object, err
	}
	return json.Marshal(aead.Seal([]byte(prefix), nil, object, p.authenticated()))
}

func (e encryption) open(p place, stored []byte) ([]byte, error) {
	var sealed []byte
	if json.Unmarshal(stored, &sealed) != nil {
		return stored, nil
	}
	aead, prefix, err := e.cipherFor(p)
	if body, ours := strings.CutPrefix(string(sealed), prefix); aead != nil && ours {
		if stored, err = aead.Open(nil, nil, []byte(body), p.authenticated()); err == nil {
			return stored, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("error decrypting encrypted resource [%s], provide same encryption config as used for backup", p.GroupResource()), err)
}
