package rke2

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/pki"
)

// token is a password, or its full form "K10<hash of the CA>::<user>:<password>".
type token struct{ caHash, password string }

func parseToken(text string) (token, error) {
	rest, full := strings.CutPrefix(text, "K10")
	if !full {
		return token{password: text}, nil
	}
	hash, credentials, _ := strings.Cut(rest, "::")
	_, password, _ := strings.Cut(credentials, ":")
	switch {
	case hash != "" && len(hash) != 2*sha256.Size:
		return token{}, errors.New("invalid token CA hash length")
	case password == "":
		return token{}, errors.New("invalid token format")
	}
	return token{hash, password}, nil
}

func hashOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// hashOfCA is the hash in a token: of the root that a bundle's first certificate leads to, or else of the file as it is.
func hashOfCA(bundle []byte) string {
	if root := pki.Root(bundle); root != nil {
		return hashOf(root.Raw)
	}
	return hashOf(bundle)
}

// supervisorClient talks to a server's port 9345.
type supervisorClient struct {
	url, user, password string
	http                http.Client
}

// refusal is a supervisor's answer other than 200.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func supervisorURL(server string) (*url.URL, error) {
	parsed, err := url.Parse(server)
	if err != nil {
		return nil, fmt.Errorf("invalid server url, failed to parse: %s: %w", server, err)
	}
	if parsed.Scheme != "https" {
		return nil, errors.New("only https:// URLs are supported, invalid scheme: " + server)
	}
	return parsed, nil
}

// dialSupervisor learns the server's CA, unverified unless the token holds its hash, and trusts only that from then on.
func dialSupervisor(ctx context.Context, server, user, tokenText string) (*supervisorClient, error) {
	t, tokenErr := parseToken(tokenText)
	if _, err := supervisorURL(server); err != nil || tokenErr != nil {
		return nil, errors.Join(err, tokenErr)
	}
	c := &supervisorClient{url: strings.TrimSuffix(server, "/")}
	c.trust(&tls.Config{InsecureSkipVerify: true})
	ca, err := c.send(ctx, http.MethodGet, "/cacerts", nil)
	if err != nil {
		return nil, fmt.Errorf("failed to get CA certs: %w", err)
	}
	if t.caHash != "" && t.caHash != hashOfCA(ca) {
		return nil, fmt.Errorf("token CA hash does not match the Cluster CA certificate hash: %s != %s", t.caHash, hashOfCA(ca))
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	c.trust(&tls.Config{RootCAs: roots})
	if _, err := c.send(ctx, http.MethodGet, "/cacerts", nil); err != nil {
		return nil, fmt.Errorf("CA cert validation failed: %w", err)
	}
	c.user, c.password = user, t.password
	return c, nil
}

// dialAsServer is how a command reaches the running server: with the token that it was given, or else the one on disk.
func (n *node) dialAsServer(ctx context.Context) (*supervisorClient, error) {
	text := n.Token
	if text == "" {
		stored, err := os.ReadFile(n.path("server/token"))
		if err != nil {
			return nil, err
		}
		text = strings.TrimSpace(string(stored))
	}
	return dialSupervisor(ctx, n.Server, "server", text)
}

// put asks the running server for a change.
func (n *node) put(ctx context.Context, path string, request any) error {
	remote, err := n.dialAsServer(ctx)
	body, encodeErr := json.Marshal(request)
	if err := errors.Join(err, encodeErr); err != nil {
		return err
	}
	if _, err := remote.send(ctx, http.MethodPut, path, body); err != nil {
		return fmt.Errorf("see server log for details: %w", err)
	}
	return nil
}

func (c *supervisorClient) trust(config *tls.Config) {
	transport := &http.Transport{TLSClientConfig: config, Proxy: http.ProxyFromEnvironment, TLSHandshakeTimeout: 10 * time.Second, DisableKeepAlives: true}
	c.http = http.Client{Transport: transport, Timeout: 70 * time.Second}
}

func (c *supervisorClient) call(ctx context.Context, path string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	if body, err = c.send(ctx, http.MethodPost, path, body); err != nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

func (c *supervisorClient) send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if c.user != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return nil, refusal{response.StatusCode, strings.TrimSpace(string(content))}
	}
	return content, err
}
