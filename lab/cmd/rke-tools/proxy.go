package main

import (
	"context"
	"io"
	"log"
	"net"
	"slices"
	"time"
)

const apiPort = "6443"

// proxy spreads a worker's API connections over the control-plane hosts in turn.
func proxy(ctx context.Context, hosts []string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", ":"+apiPort)
	if err != nil {
		return err
	}
	addresses := make([]string, len(hosts))
	for i, host := range hosts {
		addresses[i] = net.JoinHostPort(host, apiPort)
	}
	return balance(ctx, listener, addresses)
}

func balance(ctx context.Context, listener net.Listener, addresses []string) error {
	for first := 0; ; first = (first + 1) % len(addresses) {
		client, err := listener.Accept()
		if err != nil {
			return err
		}
		go forward(ctx, client, slices.Concat(addresses[first:], addresses[:first]))
	}
}

// forward joins the client to the first address that answers, until either side closes.
func forward(ctx context.Context, client net.Conn, addresses []string) {
	defer func() { _ = client.Close() }()
	dialer := net.Dialer{Timeout: 2 * time.Second}
	for _, address := range addresses {
		server, err := dialer.DialContext(ctx, "tcp", address)
		if err != nil {
			log.Print(err)
			continue
		}
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
		return
	}
}
