// Package internet answers the real host names that the product and its nodes fetch from:
// files from the www/HOST/PATH of every built part, and a read-only image registry.
package internet

import (
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
)

const githubAssets = "release-assets.githubusercontent.com"

func registryHosts() []string {
	return []string{"registry-1.docker.io", "registry.k8s.io", "quay.io"}
}

// Hosts lists the names that the lab's internet answers.
func Hosts() []string {
	return append(registryHosts(), "dl.k8s.io", "get.helm.sh", "github.com", githubAssets,
		"download.docker.com", "releases.rancher.com", "charts.jetstack.io", "update.rke2.io", "packages.lab",
		"charts.rancher.io", "deb.debian.org", "dl.rockylinux.org")
}

// LogEntry is one line of the request log.
type LogEntry struct {
	Address string `json:"address"`
	Method  string `json:"method"`
	URL     string `json:"url"`
}

// Handler serves the cache as it is at each request, and logs each before it answers.
func Handler(dir cache.Dir, requestLog io.Writer) http.Handler {
	images := &registry{cache: dir}
	logger := log.New(requestLog, "", 0)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := strings.TrimSuffix(r.Host, ":443")
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
		if line, err := json.Marshal(LogEntry{address, r.Method, "https://" + host + r.URL.Path}); err == nil {
			logger.Printf("%s", line)
		}
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			http.Error(w, "read-only", http.StatusMethodNotAllowed)
		case slices.Contains(registryHosts(), host):
			images.serve(w, r)
		case host == "github.com" && find(dir, githubAssets, r.URL.Path) != "":
			http.Redirect(w, r, "https://"+githubAssets+r.URL.Path, http.StatusFound)
		default:
			serveFile(w, r, find(dir, host, r.URL.Path))
		}
	})
}

// find returns the file that some part publishes at a URL, or "".
func find(dir cache.Dir, host, urlPath string) string {
	if !slices.Contains(Hosts(), host) {
		return ""
	}
	sites, _ := filepath.Glob(dir.Path("*", "www", host))
	for _, site := range sites {
		file := filepath.Join(site, path.Clean("/"+urlPath))
		if info, err := os.Stat(file); err == nil && !info.IsDir() {
			return file
		}
	}
	return ""
}

func serveFile(w http.ResponseWriter, r *http.Request, file string) {
	if file == "" {
		http.NotFound(w, r)
		return
	}
	http.ServeFile(w, r, file)
}
