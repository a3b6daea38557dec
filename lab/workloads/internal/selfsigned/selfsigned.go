// Package selfsigned makes the certificates that the stand-ins sign for themselves.
package selfsigned

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"time"
)

// PEM returns a certificate that is its own CA, and its key.
func PEM(commonName string, dnsNames ...string) (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		DNSNames:              dnsNames,
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(10, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	certificate, signErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return encode("CERTIFICATE", certificate), encode("PRIVATE KEY", key), errors.Join(signErr, err)
}

// New is PEM for a server.
func New(commonName string, dnsNames ...string) (tls.Certificate, error) {
	certificate, key, err := PEM(commonName, dnsNames...)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
