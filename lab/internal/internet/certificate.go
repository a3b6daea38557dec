package internet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
)

// Certificate issues a certificate for Hosts under the lab's CA.
func Certificate(dir cache.Dir) (tls.Certificate, error) {
	ca, err := tls.LoadX509KeyPair(dir.Path("keys", "ca.crt"), dir.Path("keys", "ca.key"))
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "the lab's internet"},
		DNSNames:    Hosts(),
		NotBefore:   ca.Leaf.NotBefore,
		NotAfter:    ca.Leaf.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	return tls.Certificate{Certificate: [][]byte{leaf}, PrivateKey: key}, err
}
