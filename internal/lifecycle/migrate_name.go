package lifecycle

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/base/retry"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// pingTime bounds one request, and how long an ingress may take to notice a Rancher that has just started.
const pingTime = 10 * time.Second

// NameLack says why the server URL is not seen to lead to a cluster's Rancher, or returns "". The two clusters have the same
// certificate, so it goes by this: only one Rancher runs, and the other cluster's ingress has nobody to ask.
func (m *Migration) NameLack(ctx context.Context, in *playbook.Playbook) (string, error) {
	if m.Record.Unseen {
		agents, err := m.Agents(ctx, in)
		if err != nil {
			return "", err
		}
		planned := step.Plan(step.Quietly(ctx), agents)
		return planned[0].Waiting, planned.Err()
	}
	if err := (retry.Policy{First: time.Second, Timeout: pingTime}).Do(ctx, func() (bool, error) {
		err := m.ping(ctx)
		return err != nil, err
	}); err != nil {
		return err.Error(), context.Cause(ctx)
	}
	return "", nil
}

// ping succeeds if Rancher answers this machine or a node. Either may have no way to the URL.
func (m *Migration) ping(ctx context.Context) error {
	type vantage struct {
		name      string
		transport *http.Transport
	}
	laptop := &http.Transport{}
	if given, ok := m.From.Downloads.HTTP.Transport.(*http.Transport); ok {
		laptop = given.Clone()
	}
	vantages := []vantage{{"this machine", laptop}, {m.From.Hosts[0].Name, &http.Transport{DialContext: m.From.DialInside}}}
	ctx, answered := context.WithTimeout(ctx, pingTime)
	defer answered()
	faults, _ := parallel.Each(ctx, vantages, func(ctx context.Context, v vantage) (string, error) {
		if err := m.pingThrough(ctx, v.transport); err != nil {
			return fmt.Sprintf("from %s: %v", v.name, err), nil
		}
		answered()
		return "", nil
	})
	for _, fault := range faults {
		if fault == "" {
			return nil
		}
	}
	return errors.New(strings.Join(faults, "; "))
}

// pingThrough trusts what an agent may: the CAs that Rancher publishes, and the public ones.
func (m *Migration) pingThrough(ctx context.Context, transport *http.Transport) error {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(m.Offer.CAs)
	transport.TLSClientConfig, transport.DisableKeepAlives = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}, true
	transport.ForceAttemptHTTP2, transport.TLSNextProto = false, nil
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.URL()+"/ping", nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	// A default backend or a maintenance page may answer with 200 too.
	if body, _ := io.ReadAll(io.LimitReader(response.Body, 16)); strings.TrimSpace(string(body)) != "pong" {
		return fmt.Errorf("what answers is no running Rancher (status %d)", response.StatusCode)
	}
	return nil
}

// URL is Rancher's server URL.
func (m *Migration) URL() string { return strings.TrimSuffix(m.Offer.URL, "/") }
