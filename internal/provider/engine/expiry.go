package engine

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Earliest returns the certificate that ends first. There must be one.
func Earliest(all map[string]*x509.Certificate) (name string, end time.Time) {
	name = slices.MinFunc(slices.Sorted(maps.Keys(all)), func(a, b string) int { return all[a].NotAfter.Compare(all[b].NotAfter) })
	return name, all[name].NotAfter
}

// CheckExpiry warns 30 days ahead, and refuses a cluster whose certificates have run out.
func CheckExpiry(diff *step.Diff, all map[string]*x509.Certificate) error {
	if len(all) == 0 {
		return nil
	}
	name, end := Earliest(all)
	if time.Now().After(end) {
		return fail.Hint(fmt.Errorf("the certificate %s expired on %s", name, end.Format(time.DateOnly)), "Run `bootstrap certs rotate`.")
	}
	if time.Until(end) < certs.ExpiryWarning {
		diff.Warnings = append(diff.Warnings, fmt.Sprintf("the certificate %s expires on %s: run `bootstrap certs rotate`", name, end.Format(time.DateOnly)))
	}
	return nil
}

// CheckCAs refuses a rotation that could not help.
func (e *Engine) CheckCAs(ctx context.Context) error {
	if _, err := e.Version(ctx); err != nil {
		return err
	}
	all, err := e.Certificates(ctx)
	for name, cert := range all {
		if cert.IsCA && time.Now().After(cert.NotAfter) {
			return fail.Hint(fmt.Errorf("the CA %s expired on %s, so nothing that it signs would be trusted", name, cert.NotAfter.Format(time.DateOnly)),
				"`bootstrap rekey` needs a cluster that works. Build a new one, or use `%s` and then `bootstrap state pull`.", e.Traits().RotateCA)
		}
	}
	return err
}

// ParseCertificate returns nil for anything else, such as a file that was cut off.
func ParseCertificate(text []byte) *x509.Certificate {
	block, _ := pem.Decode(text)
	if block == nil {
		return nil
	}
	certificate, _ := x509.ParseCertificate(block.Bytes)
	return certificate
}
