package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A renewingTransport answers a 401, or a server under another CA, by asking the source again and repeating the
// request once. client-go alone would renew an exec plugin's token, but fail the request that met the expiry.
// The CA changes in the middle of a run that restores a backup from the other side of a rekey.
type renewingTransport struct {
	source  Source
	current atomic.Pointer[http.RoundTripper]
}

func (t *renewingTransport) use(config *rest.Config) error {
	config = rest.CopyConfig(config)
	if config.Dial != nil && config.Proxy == nil {
		// This machine's proxy variables say nothing about the far end of a tunnel.
		config.Proxy = http.ProxyURL((*url.URL)(nil))
	}
	next, err := rest.TransportFor(config)
	if err == nil {
		t.current.Store(&next)
	}
	return err
}

func (t *renewingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		if err := step.CheckFence(request.Context()); err != nil {
			if request.Body != nil {
				_ = request.Body.Close()
			}
			return nil, err
		}
	}
	// The exec plugin's transport writes its token into the request that it is given.
	response, err := (*t.current.Load()).RoundTrip(request.Clone(request.Context()))
	repeatable := request.Body == nil || request.GetBody != nil
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if refused := err == nil && response.StatusCode == http.StatusUnauthorized; !refused && !untrusted || !repeatable {
		return response, err
	}
	if response != nil {
		_ = response.Body.Close()
	}
	config, err := t.source(request.Context())
	if err != nil {
		return nil, err
	}
	if err := t.use(config); err != nil {
		return nil, err
	}
	again := request.Clone(request.Context())
	if request.Body != nil {
		if again.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return (*t.current.Load()).RoundTrip(again)
}

// A boundTransport puts its own context in the place of each request's.
type boundTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t boundTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.next.RoundTrip(request.WithContext(t.ctx))
}
