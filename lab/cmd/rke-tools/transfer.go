package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"
)

// transferPort is etcd's own: RKE stops etcd before it copies a snapshot between hosts.
const transferPort = "2379"

// serve unpacks a snapshot and offers it to the holders of a certificate from the cluster's CA.
func serve(o options, s snapshot) error {
	if exists(s.archive()) {
		if err := unpack(s.archive(), s.file(), s.file()); err != nil {
			return err
		}
	}
	if _, err := os.Stat(s.file()); err != nil {
		return err
	}
	authority, err := os.ReadFile(o.cacert)
	if err != nil {
		return err
	}
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(authority)
	server := http.Server{
		Addr:              ":" + transferPort,
		ReadHeaderTimeout: time.Minute,
		TLSConfig:         &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clients},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/"+string(s) {
				http.NotFound(w, r)
				return
			}
			http.ServeFile(w, r, s.file())
		}),
	}
	return server.ListenAndServeTLS(o.cert, o.key)
}

func download(ctx context.Context, o options, s snapshot) error {
	if o.localEndpoint == "" {
		return errors.New("--local-endpoint is missing")
	}
	identity, err := tls.LoadX509KeyPair(o.cert, o.key)
	if err != nil {
		return err
	}
	// The server shows the kube-node certificate, which names no host. The real tool does not verify it either.
	config := &tls.Config{Certificates: []tls.Certificate{identity}, InsecureSkipVerify: true}
	url := "https://" + net.JoinHostPort(o.localEndpoint, transferPort) + "/" + string(s)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config}}).Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return store(s.file(), response.Body)
}
