package docker

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
)

const (
	socketPath = "/var/run/docker.sock"
	infoTime   = time.Minute
)

// daemonInfo is part of the answer to GET /info.
type daemonInfo struct {
	ServerVersion      string
	LiveRestoreEnabled bool
}

// askDaemon reaches the daemon the way RKE will: through the socket, as the login user.
func askDaemon(ctx context.Context, node *ssh.Host) (*daemonInfo, error) {
	info, err := getInfo(ctx, node)
	if err == nil || fail.IsTransient(err) || ctx.Err() != nil {
		return info, err
	}
	// Groups are fixed at login, and this login may be older than the user's membership.
	node.Relogin()
	if info, err = getInfo(ctx, node); err != nil {
		return nil, fail.Hint(fmt.Errorf("cannot use Docker's socket: %w", err),
			"Check that %s belongs to the group docker, and that sshd has `AllowStreamLocalForwarding yes`.", socketPath)
	}
	return info, nil
}

func getInfo(ctx context.Context, node *ssh.Host) (*daemonInfo, error) {
	client := http.Client{Timeout: infoTime, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return node.DialContext(ctx, "unix", socketPath)
		},
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://docker/info", http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the daemon answered %s", response.Status)
	}
	var info daemonInfo
	if err := json.NewDecoder(response.Body).Decode(&info); err != nil {
		return nil, err
	}
	return &info, nil
}
