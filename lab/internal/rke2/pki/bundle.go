package pki

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	certutil "k8s.io/client-go/util/cert"
)

// trusting sorts a CA file's certificates into roots and intermediates, by their key ids alone.
func trusting(certificates []*x509.Certificate) x509.VerifyOptions {
	pools := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	for _, c := range certificates {
		if len(c.AuthorityKeyId) == 0 || bytes.Equal(c.AuthorityKeyId, c.SubjectKeyId) {
			pools.Roots.AddCert(c)
		} else {
			pools.Intermediates.AddCert(c)
		}
	}
	return pools
}

// Root returns the later certificate of a bundle that its first one leads to, or nil.
func Root(bundle []byte) *x509.Certificate {
	certificates, err := certutil.ParseCertsPEM(bundle)
	if err != nil {
		return nil
	}
	chains, err := certificates[0].Verify(trusting(certificates[1:]))
	if err != nil {
		return nil
	}
	return chains[0][len(chains[0])-1]
}

// CheckSuccessor refuses a CA file whose first certificate does not lead to a root of the current file.
func CheckSuccessor(current, next []byte) error {
	old, oldErr := certutil.ParseCertsPEM(current)
	certificates, err := certutil.ParseCertsPEM(next)
	if err := errors.Join(oldErr, err); err != nil {
		return err
	}
	if len(certificates) == 1 {
		return errors.New("new CA bundle contains only a single certificate but should include root or intermediate CA certificates")
	}
	pools := trusting(old)
	for _, c := range certificates[1:] {
		if len(c.AuthorityKeyId) > 0 {
			pools.Intermediates.AddCert(c)
		}
	}
	if _, err := certificates[0].Verify(pools); err != nil {
		return fmt.Errorf("new CA cert cannot be verified using old CA chain: %w", err)
	}
	return nil
}

// WriteSigner copies the first certificate of BASE.crt to BASE.nochain.crt.
func WriteSigner(base string) error {
	certificates, err := certutil.CertsFromFile(base + ".crt")
	if err != nil {
		return err
	}
	return os.WriteFile(base+".nochain.crt", encode(certificates[0].Raw), 0o644)
}
