// Package pki makes certificates with the lifetimes and the file layout of RKE2's.
package pki

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

const (
	day = 24 * time.Hour
	// RenewalWindow is how long before its end a start replaces a certificate.
	RenewalWindow = 120 * day
)

// Pair is a certificate, followed by its CA, and its key, in PEM.
type Pair struct{ Certificate, Key []byte }

// Leaf describes a certificate to issue. One with Hosts can serve.
type Leaf struct {
	Name, Group string
	Hosts       []string
	Client      bool
}

// Read loads BASE.crt and BASE.key.
func Read(base string) (Pair, error) {
	certificate, certificateErr := os.ReadFile(base + ".crt")
	key, keyErr := os.ReadFile(base + ".key")
	return Pair{certificate, key}, errors.Join(certificateErr, keyErr)
}

// Write stores BASE.crt and BASE.key.
func (p Pair) Write(base string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(base), 0o700), os.WriteFile(base+".key", p.Key, 0o600), os.WriteFile(base+".crt", p.Certificate, 0o644))
}

// NewKey returns a private key, and the same in PEM.
func NewKey() (*ecdsa.PrivateKey, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalECPrivateKey(key)
	return key, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), err
}

// NewAuthority returns a CA for ten years.
func NewAuthority(name string) (Pair, error) {
	key, keyPEM, err := NewKey()
	if err != nil {
		return Pair{}, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: fmt.Sprintf("%s-ca@%d", name, now.Unix())},
		NotBefore: now.Add(-time.Hour), NotAfter: now.Add(3650 * day),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return Pair{encode(der), keyPEM}, err
}

func encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// Issue signs a new certificate with the first CA stored at authority, and appends them all.
func Issue(authority string, leaf Leaf) (Pair, error) {
	ca, caErr := tls.LoadX509KeyPair(authority+".crt", authority+".key")
	key, keyPEM, err := NewKey()
	if err := errors.Join(caErr, err); err != nil {
		return Pair{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf.template(), ca.Leaf, key.Public(), ca.PrivateKey)
	chain := encode(der)
	for _, issuer := range ca.Certificate {
		chain = append(chain, encode(issuer)...)
	}
	return Pair{chain, keyPEM}, err
}

func (l Leaf) template() *x509.Certificate {
	days, err := strconv.Atoi(os.Getenv("CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS"))
	if err != nil {
		days = 365
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: l.Name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Duration(days) * day),
		KeyUsage: x509.KeyUsageDigitalSignature,
	}
	if l.Group != "" {
		template.Subject.Organization = []string{l.Group}
	}
	if len(l.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if l.Client {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
	}
	for _, host := range l.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

// Ensure keeps the certificate at base if it names the first CA's key, covers the hosts and is not about to end.
func Ensure(base, authority string, leaf Leaf) error {
	current, missing := tls.LoadX509KeyPair(base+".crt", base+".key")
	ca, err := tls.LoadX509KeyPair(authority+".crt", authority+".key")
	if err != nil {
		return err
	}
	if missing == nil && bytes.Equal(current.Leaf.AuthorityKeyId, ca.Leaf.SubjectKeyId) && time.Until(current.Leaf.NotAfter) > RenewalWindow &&
		!slices.ContainsFunc(leaf.Hosts, func(host string) bool { return current.Leaf.VerifyHostname(host) != nil }) {
		return nil
	}
	pair, err := Issue(authority, leaf)
	if err != nil {
		return err
	}
	return pair.Write(base)
}
