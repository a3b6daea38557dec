// Package serve runs a stand-in's listeners.
package serve

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net/http"
	"time"
)

// Plain returns an HTTP server.
func Plain(address string, handler http.Handler) *http.Server {
	return &http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: time.Minute}
}

// TLS returns an HTTPS server that asks for its certificate at each handshake.
func TLS(address string, handler http.Handler, certificate func(serverName string) *tls.Certificate) *http.Server {
	server := Plain(address, handler)
	server.TLSConfig = &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate(hello.ServerName), nil },
	}
	return server
}

// Fixed always picks the same certificate.
func Fixed(certificate tls.Certificate) func(string) *tls.Certificate {
	return func(string) *tls.Certificate { return &certificate }
}

// Health returns a server that passes every probe.
func Health(address string) *http.Server {
	return Plain(address, Text("ok"))
}

// Text answers 200 with a fixed body.
func Text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

// JSON writes a whole response.
func JSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// All serves until one server fails or ctx ends. The process is expected to exit then.
func All(ctx context.Context, servers ...*http.Server) error {
	failed := make(chan error, len(servers))
	for _, server := range servers {
		go func() {
			if server.TLSConfig != nil {
				failed <- server.ListenAndServeTLS("", "")
			} else {
				failed <- server.ListenAndServe()
			}
		}()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}
