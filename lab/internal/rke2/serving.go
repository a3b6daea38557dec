package rke2

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/pki"
)

// All supervisors serve one certificate, which they share in a Secret and keep in a file. It is issued again for
// a new name, near its end, or when the marker asks for it. Nothing looks at which CA signed it.
const (
	servingSecret = "rke2-serving"
	servingCache  = "dynamic-cert.json"
	servingMarker = "dynamic-cert-regenerate"
)

func pairIn(secret *corev1.Secret) pki.Pair {
	return pki.Pair{Certificate: secret.Data[corev1.TLSCertKey], Key: secret.Data[corev1.TLSPrivateKeyKey]}
}

func secretWith(pair pki.Pair) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: servingSecret, Namespace: metav1.NamespaceSystem}, Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{corev1.TLSCertKey: pair.Certificate, corev1.TLSPrivateKeyKey: pair.Key},
	}
}

// coverage returns a certificate's names and its end, or nothing if it cannot be read.
func coverage(pair pki.Pair) (hosts []string, end time.Time) {
	chain, err := certutil.ParseCertsPEM(pair.Certificate)
	if err != nil {
		return nil, end
	}
	for _, ip := range chain[0].IPAddresses {
		hosts = append(hosts, ip.String())
	}
	return append(hosts, chain[0].DNSNames...), chain[0].NotAfter
}

// firstCovering returns the first candidate that lasts and has every name, the other candidates' too, or else a new one.
func (s *server) firstCovering(margin time.Duration, hosts []string, candidates ...pki.Pair) (pki.Pair, error) {
	for _, pair := range candidates {
		own, _ := coverage(pair)
		hosts = append(hosts, own...)
	}
	hosts = slices.Compact(slices.Sorted(slices.Values(hosts)))
	for _, pair := range candidates {
		own, end := coverage(pair)
		if time.Until(end) > margin && !slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(own, host) }) {
			return pair, nil
		}
	}
	return pki.Issue(s.tls("server-ca"), pki.Leaf{Name: "rke2", Group: "rke2", Hosts: hosts})
}

func (s *server) loadServingCertificate() error {
	var cached corev1.Secret
	if content, err := os.ReadFile(s.tls(servingCache)); err == nil {
		if err := json.Unmarshal(content, &cached); err != nil {
			return err
		}
	}
	hosts, _ := coverage(pairIn(&cached))
	if exists(s.tls(servingMarker)) {
		cached.Data = nil
	}
	pair, err := s.firstCovering(pki.RenewalWindow, append(hosts, s.hosts()...), pairIn(&cached))
	if err != nil {
		return err
	}
	return errors.Join(s.serve(pair), os.RemoveAll(s.tls(servingMarker)))
}

func (s *server) serve(pair pki.Pair) error {
	s.serving.Store(&pair)
	content, err := json.Marshal(secretWith(pair))
	return errors.Join(err, write(s.tls(servingCache), content))
}

func (s *server) servingCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair := s.serving.Load()
	certificate, err := tls.X509KeyPair(pair.Certificate, pair.Key)
	return &certificate, err
}

// shareServingCertificate puts this server's certificate into the Secret, and from then on follows the Secret.
func (s *server) shareServingCertificate(ctx context.Context) {
	for starting, ok := true, true; ok; ok = sleep(ctx, 2*time.Second) {
		starting = s.mergeServingCertificate(ctx, starting) != nil && starting
	}
}

func (s *server) mergeServingCertificate(ctx context.Context, preferOwn bool) error {
	secrets, own := s.core.Secrets(metav1.NamespaceSystem), *s.serving.Load()
	secret, err := secrets.Get(ctx, servingSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret, err = secrets.Create(ctx, secretWith(own), metav1.CreateOptions{})
	}
	if err != nil || bytes.Equal(pairIn(secret).Certificate, own.Certificate) {
		return err
	}
	candidates := []pki.Pair{pairIn(secret), own}
	if preferOwn {
		slices.Reverse(candidates)
	}
	merged, err := s.firstCovering(0, nil, candidates...)
	if err == nil && !bytes.Equal(merged.Certificate, pairIn(secret).Certificate) {
		secret.Data = secretWith(merged).Data
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	return s.serve(merged)
}
