// Package host is what the steps on a node have in common: the node itself, its cluster address, its
// proxy settings and the lock. It also holds the small step kinds; the larger ones have packages below it.
package host

import (
	"context"
	"crypto/tls"
	"net/http"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
)

// A Node is a configured machine and the way to it.
type Node struct {
	config.Node
	SSH *ssh.Host
}

// Has reports whether the node has a role.
func (n Node) Has(role string) bool { return slices.Contains(n.Roles, role) }

// Query runs a script that prints "key value" lines.
func (n Node) Query(ctx context.Context, c ssh.Command) (Lines, error) {
	result, err := n.SSH.Run(ctx, c)
	return ParseLines(string(result.Stdout)), err
}

// RunBatched is Query for a script that runs as root and changes nothing. In a plan, those of all steps reach the node in one session.
func (n Node) RunBatched(ctx context.Context, c ssh.Command) (Lines, error) {
	result, err := n.SSH.RunBatched(ctx, c)
	return ParseLines(string(result.Stdout)), err
}

// Get sends one HTTP request from the node, on a connection of its own. It follows no redirect.
func (n Node) Get(ctx context.Context, url string, credentials *tls.Config) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	return n.Send(request, credentials)
}

// Send is Get for any request.
func (n Node) Send(request *http.Request, credentials *tls.Config) (*http.Response, error) {
	return (&http.Transport{DialContext: n.SSH.DialContext, DisableKeepAlives: true, TLSClientConfig: credentials}).RoundTrip(request)
}
