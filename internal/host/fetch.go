package host

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

//go:embed scripts/fetch.sh
var fetchScript string

// smallFile bounds a checksum list or a signing key.
const smallFile = 1 << 20

// A Fetcher downloads on a node's behalf: on the node where that works, otherwise on the laptop.
type Fetcher struct {
	Node Node
	// Proxy is the node's.
	Proxy  config.Proxy
	Laptop *download.Client
}

// Command returns a root script in which the shell function fetch writes url to stdout.
func (f Fetcher) Command(url, script string, env map[string]string) ssh.Command {
	all := ProxyEnv(f.Proxy)
	maps.Copy(all, env)
	all["url"] = url
	return ssh.Command{Script: fetchScript + script, Env: all, Root: true}
}

// Small returns a small file, and whether the node itself could fetch it.
func (f Fetcher) Small(ctx context.Context, url string) (content []byte, byNode bool, err error) {
	if f.Laptop.Offline() {
		content, err = f.Laptop.Bytes(ctx, download.Request{URL: url, Limit: smallFile})
		return content, false, err
	}
	// The limit cuts off a wrong URL's endless answer, which the laptop then refuses by name.
	script := fmt.Sprintf("{ fetch || echo 'failed' >&2; } | head -c %d", smallFile)
	result, err := f.Node.SSH.Run(ctx, f.Command(url, script, nil))
	if _, ran := errors.AsType[*ssh.ExitError](err); err != nil && !ran {
		return nil, false, err
	}
	complaint, failed := strings.CutSuffix(string(result.Stderr), "failed\n")
	if err == nil && !failed && len(result.Stdout) < smallFile {
		return result.Stdout, true, nil
	}
	complaint = Scrub(strings.TrimSpace(complaint))
	step.Logf(ctx, "the node cannot fetch %s: %s", download.Redact(url), complaint)
	content, err = f.Laptop.Bytes(ctx, download.Request{URL: url, Limit: smallFile})
	if err != nil {
		return nil, false, fmt.Errorf("%w (the node tried first: %s)", err, complaint)
	}
	return content, false, nil
}
