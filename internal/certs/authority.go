package certs

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

const (
	// Rancher's agents pin the root, so it has to outlive the installation.
	authorityLifetime = 20 * 365 * 24 * time.Hour
	// LeafLifetime is below the 398 days that browsers accept.
	LeafLifetime = 365 * 24 * time.Hour
	// LeafCommonName is fixed because a common name holds 64 characters, and a balancer's DNS name can be longer.
	LeafCommonName = "rancher-ingress"
	// backdate lets a node or browser whose clock runs behind accept a new certificate.
	backdate = 24 * time.Hour
)

// An Authority is a root, whose key stays on this machine, and an intermediate, whose key goes to cert-manager.
// Only a rekey replaces the root. The intermediate is issued again when the cluster's names do.
type Authority struct {
	Root, Intermediate *x509.Certificate
	rootKey, issuerKey crypto.Signer
}

// A Pair is a certificate chain and its key as PEM, as in a Kubernetes TLS Secret.
type Pair struct {
	Chain, Key []byte
}

// NewAuthority makes a root, and an intermediate that can sign for names alone. Both have the same end date.
func NewAuthority(cluster string, names Names, now time.Time) (*Authority, error) {
	root, rootKey, err := sign(&x509.Certificate{
		Subject:   pkix.Name{CommonName: "bootstrap root CA", Organization: []string{cluster}},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(authorityLifetime),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:     true, BasicConstraintsValid: true,
	}, nil, nil)
	if err != nil {
		return nil, err
	}
	return (&Authority{Root: root, rootKey: rootKey}).withIntermediate(names, 1, now)
}

// Reissue returns the authority with its next intermediate, which can sign for names alone.
func (a *Authority) Reissue(names Names, now time.Time) (*Authority, error) {
	return a.withIntermediate(names, a.generation()+1, now)
}

func (a *Authority) withIntermediate(names Names, generation int, now time.Time) (_ *Authority, err error) {
	if !a.HasRootKey() {
		return nil, errors.New("a new intermediate CA needs the root CA's key")
	}
	template := &x509.Certificate{
		Subject: pkix.Name{
			CommonName: "bootstrap issuing CA", Organization: a.Root.Subject.Organization,
			SerialNumber: strconv.Itoa(generation),
		},
		NotBefore: now.Add(-backdate), NotAfter: a.Root.NotAfter,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	constrain(template, names)
	next := *a
	next.Intermediate, next.issuerKey, err = sign(template, a.Root, a.rootKey)
	return &next, err
}

// generation orders the intermediates of one root without trusting the clocks of the machines that made them.
// An intermediate from before there were name constraints has none, and is the oldest.
func (a *Authority) generation() int {
	generation, _ := strconv.Atoi(a.Intermediate.Subject.SerialNumber)
	return generation
}

// HasRootKey is false for an authority that was read from the cluster.
func (a *Authority) HasRootKey() bool { return a.rootKey != nil }

// SameRoot is false if other is nil.
func (a *Authority) SameRoot(other *Authority) bool { return other != nil && a.Root.Equal(other.Root) }

// SameIntermediate is false if other is nil.
func (a *Authority) SameIntermediate(other *Authority) bool {
	return other != nil && a.Intermediate.Equal(other.Intermediate)
}

// Merge returns the newer intermediate, other's in a tie, with the root's key if either has it.
// An authority under another root, or nil, adds nothing.
func (a *Authority) Merge(other *Authority) *Authority {
	if !a.SameRoot(other) {
		return a
	}
	merged := *other
	if a.generation() > other.generation() {
		merged = *a
	}
	if merged.rootKey = a.rootKey; !merged.HasRootKey() {
		merged.rootKey = other.rootKey
	}
	return &merged
}

// Choose returns the authority to go on with, when the cluster has live, which may be nil. It is never older than live.
// It is live in place of a newer one only where that is the one way to sign for names, as after a restore.
func (a *Authority) Choose(live *Authority, names Names) *Authority {
	merged := a.Merge(live)
	stuck := !merged.HasRootKey() && len(merged.Forbidden(names)) > 0
	if stuck && a.SameRoot(live) && len(live.Forbidden(names)) == 0 {
		return live
	}
	return merged
}

// Issue makes a leaf for names. Its chain is the leaf and the intermediate.
func (a *Authority) Issue(names Names, now time.Time) (Pair, error) {
	leaf, key, err := sign(&x509.Certificate{
		Subject:   pkix.Name{CommonName: LeafCommonName},
		NotBefore: now.Add(-backdate), NotAfter: now.Add(LeafLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true, DNSNames: names.DNS, IPAddresses: names.addresses(),
	}, a.Intermediate, a.issuerKey)
	if err != nil {
		return Pair{}, err
	}
	return pair(key, leaf, a.Intermediate)
}

// Issuer is what cert-manager needs to renew the leaf.
func (a *Authority) Issuer() (Pair, error) { return pair(a.issuerKey, a.Intermediate, a.Root) }

// SelfSigned makes a key, and a certificate that it has signed.
func SelfSigned(template *x509.Certificate) (Pair, error) {
	cert, key, err := sign(template, nil, nil)
	if err != nil {
		return Pair{}, err
	}
	return pair(key, cert)
}

func pair(key crypto.PrivateKey, chain ...*x509.Certificate) (Pair, error) {
	keyPEM, err := encodeKey(key)
	return Pair{Chain: Encode(chain...), Key: keyPEM}, err
}

// sign makes a key and a certificate for it. Without a parent, the certificate signs itself.
func sign(template, parent *x509.Certificate, parentKey crypto.Signer) (*x509.Certificate, crypto.Signer, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if parent == nil {
		parent, parentKey = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return cert, key, err
}

// Marshal writes the root, the intermediate and their keys as one text, so that they are saved together or not at all.
func (a *Authority) Marshal() ([]byte, error) {
	var rootKey []byte
	if a.rootKey != nil {
		var err error
		if rootKey, err = encodeKey(a.rootKey); err != nil {
			return nil, err
		}
	}
	issuer, err := pair(a.issuerKey, a.Intermediate)
	return slices.Concat(Encode(a.Root), rootKey, issuer.Chain, issuer.Key), err
}

// ParseAuthority reads what Marshal wrote.
func ParseAuthority(text []byte) (*Authority, error) {
	certs, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if len(certs) != 2 || certs[1].CheckSignatureFrom(certs[0]) != nil {
		return nil, errors.New("it does not hold a root followed by its intermediate")
	}
	a := &Authority{Root: certs[0], Intermediate: certs[1]}
	a.rootKey, _ = keyOf(a.Root, text) // one that was pulled from the cluster has none, and issues without it
	if a.issuerKey, err = keyOf(a.Intermediate, text); err != nil {
		return nil, err
	}
	return a, nil
}

// AuthorityOf turns what Issuer gave back into an Authority, without the root's key.
func AuthorityOf(issuer Pair) (*Authority, error) {
	chain, err := Parse(issuer.Chain)
	if err != nil {
		return nil, err
	}
	slices.Reverse(chain)
	return ParseAuthority(slices.Concat(Encode(chain...), issuer.Key))
}

// keyOf finds the key of cert among the blocks of text.
func keyOf(cert *x509.Certificate, text []byte) (crypto.Signer, error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if match, err := tls.X509KeyPair(Encode(cert), pem.EncodeToMemory(block)); err == nil {
			if signer, ok := match.PrivateKey.(crypto.Signer); ok {
				return signer, nil
			}
		}
	}
	return nil, fmt.Errorf("the key of %q is missing", cert.Subject.CommonName)
}
