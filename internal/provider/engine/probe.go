package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// probeTime is how long an API server has to answer a node.
const probeTime = 5 * time.Second

// errNoAnswer tells a failed request from a node that could not be asked to send it.
var errNoAnswer = errors.New("no answer")

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// A vantage gives connections that start at a node. This machine may reach the nodes only through a jump host.
type vantage func(context.Context, host.Node) (dialFunc, error)

func overSSH(ctx context.Context, node host.Node) (dialFunc, error) {
	return node.SSH.DialContext, node.SSH.Connect(ctx)
}

// ask sends an API server a request from a node, as the administrator. It decodes the answer unless into is nil.
func (v vantage) ask(ctx context.Context, node host.Node, credentials rest.TLSClientConfig, url string, into any) error {
	settings, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: credentials})
	if err != nil {
		return err
	}
	dial, err := v(ctx, node)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Transport{DialContext: dial, DisableKeepAlives: true, TLSClientConfig: settings}).RoundTrip(request)
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		} else if into != nil {
			err = json.NewDecoder(response.Body).Decode(into)
		}
	}
	if err != nil {
		return fmt.Errorf("%w (%w)", errNoAnswer, err)
	}
	return nil
}

// AskReady returns nil if a node's own API server says that it is ready.
func (e *Engine) AskReady(ctx context.Context, node host.Node) error {
	credentials, err := e.Credentials(ctx)
	if err != nil {
		return err
	}
	return vantage(overSSH).ask(ctx, node, credentials, "https://"+LocalAPI+"/readyz", nil)
}
