// Command rke-tools stands in for two programs of the rancher/rke-tools image, by the name it is
// called under: rke-etcd-backup and nginx-proxy.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	if filepath.Base(os.Args[0]) == "nginx-proxy" {
		log.Fatal(proxy(context.Background(), strings.Split(os.Getenv("CP_HOSTS"), ",")))
	}
	if err := backup(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
