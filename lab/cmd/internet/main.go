// Command internet plays the internet on port 443. Each lab runs one in a namespace of its own.
package main

import (
	"crypto/tls"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
	"github.com/bootstrap-k8s/bootstrap/lab/internal/internet"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: internet CACHE REQUEST_LOG")
	}
	dir := cache.Dir(os.Args[1])
	requestLog, err := os.Create(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	certificate, err := internet.Certificate(dir)
	if err != nil {
		log.Fatal(err)
	}
	server := http.Server{
		Handler:           internet.Handler(dir, requestLog),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: time.Minute,
	}
	log.Fatal(server.ListenAndServeTLS("", ""))
}
