package rke2

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
)

// balancer gives an agent the servers' API and supervisor on loopback, and fails over between them.
type balancer struct {
	file  string
	first *url.URL // the server in config.yaml, the last resort

	mu      sync.Mutex
	known   knownServers
	healthy []string
	open    map[net.Conn]string // the host of each connection
}

// knownServers outlives a restart, so that an agent no longer needs the server that it joined through.
type knownServers struct {
	ServerURL       string
	ServerAddresses []string
}

func newBalancer(file, server string) (*balancer, error) {
	first, err := supervisorURL(server)
	if err != nil {
		return nil, err
	}
	b := &balancer{file: file, first: first, open: map[net.Conn]string{}}
	if content, err := os.ReadFile(file); err != nil || json.Unmarshal(content, &b.known) != nil || b.known.ServerURL != server {
		b.known = knownServers{ServerURL: server}
	}
	return b, nil
}

func (b *balancer) listen(ctx context.Context) error {
	for local, remote := range map[string]string{"6443": "6443", "6444": b.first.Port()} {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+local)
		if err != nil {
			return err
		}
		go func() {
			for {
				client, err := listener.Accept()
				if err != nil {
					return
				}
				go b.relay(ctx, client, remote)
			}
		}()
	}
	return nil
}

func dial(ctx context.Context, host, port string) (net.Conn, error) {
	return (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(host, port))
}

func (b *balancer) relay(ctx context.Context, client net.Conn, port string) {
	defer func() { _ = client.Close() }()
	b.mu.Lock()
	hosts := slices.Concat(b.healthy, b.known.ServerAddresses, []string{b.first.Hostname()})
	b.mu.Unlock()
	for _, host := range hosts {
		server, err := dial(ctx, host, port)
		if err != nil {
			continue
		}
		b.mu.Lock()
		b.open[server] = host
		b.mu.Unlock()
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
		b.mu.Lock()
		delete(b.open, server)
		b.mu.Unlock()
		return
	}
}

// follow keeps the list of servers current. As in RKE2, a server whose rke2 has stopped
// loses its connections to a healthy one, although its API still answers.
func (b *balancer) follow(ctx context.Context, remote *supervisorClient) {
	for ok := true; ok; ok = sleep(ctx, time.Second) {
		var hosts []string
		if remote.call(ctx, "/v1-rke2/apiservers", nil, &hosts) != nil || len(hosts) == 0 {
			hosts = b.known.ServerAddresses
		}
		healthy := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
			probe, err := dial(ctx, host, supervisorPort)
			return err != nil || probe.Close() != nil
		})
		if err := b.update(hosts, healthy); err != nil {
			logrus.Warn(err)
		}
	}
}

func (b *balancer) update(hosts, healthy []string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.healthy = healthy
	for connection, host := range b.open {
		if len(healthy) > 0 && !slices.Contains(healthy, host) {
			_ = connection.Close()
		}
	}
	if slices.Equal(hosts, b.known.ServerAddresses) {
		return nil
	}
	logrus.Infof("Updated load balancer rke2-agent-load-balancer server addresses -> %v", hosts)
	b.known.ServerAddresses = hosts
	content, err := json.Marshal(b.known)
	if err := errors.Join(err, write(b.file, content)); err != nil {
		return fmt.Errorf("saving the servers' addresses: %w", err)
	}
	return nil
}
