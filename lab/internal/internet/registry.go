package internet

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
)

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// registry makes up an image for any tag of a known repository. A part offers one by linking
// repositories/NAME to its single layer, blobs/SHA256. A link named NAME:v1.31 takes precedence for
// the tags of that minor version. The image's IMAGE variable holds the name and tag it was pulled by,
// which is how one program plays many images.
type registry struct {
	cache     cache.Dir
	documents sync.Map // manifests and configurations handed out, by digest
}

type descriptor struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int64  `json:"size"`
}

type manifest struct {
	SchemaVersion int          `json:"schemaVersion"`
	MediaType     string       `json:"mediaType"`
	Config        descriptor   `json:"config"`
	Layers        []descriptor `json:"layers"`
}

type imageConfig struct {
	OS           string `json:"os"`
	Architecture string `json:"architecture"`
	Config       struct {
		Env, Entrypoint, Cmd []string
		User                 string
		Volumes              map[string]struct{}
	} `json:"config"`
	RootFS struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	} `json:"rootfs"`
}

func (g *registry) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/v2/" {
		return
	}
	match := regexp.MustCompile(`^/v2/([a-z0-9][a-z0-9/_-]*)/(manifests|blobs)/([\w.:-]+)$`).FindStringSubmatch(r.URL.Path)
	if match == nil {
		http.NotFound(w, r)
		return
	}
	repository, kind, digest := match[1], match[2], match[3]
	if kind == "manifests" && !strings.HasPrefix(digest, "sha256:") {
		image, err := g.compose(repository, match[3])
		if err != nil {
			refuse(w, http.StatusForbidden, "DENIED", "requested access to the resource is denied")
			return
		}
		digest = image.Digest
	}
	if kind == "manifests" {
		w.Header().Set("Content-Type", manifestType)
	}
	g.serveContent(w, r, digest)
}

func (g *registry) serveContent(w http.ResponseWriter, r *http.Request, digest string) {
	w.Header().Set("Docker-Content-Digest", digest)
	if document, ok := g.documents.Load(digest); ok {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(document.([]byte)))
		return
	}
	layers, _ := filepath.Glob(g.cache.Path("parts", "*", "blobs", strings.TrimPrefix(digest, "sha256:")))
	if len(layers) == 0 {
		refuse(w, http.StatusNotFound, "BLOB_UNKNOWN", "blob unknown to registry")
		return
	}
	http.ServeFile(w, r, layers[0])
}

func (g *registry) compose(repository, tag string) (descriptor, error) {
	layer, err := g.layer(repository, tag)
	if err != nil {
		return descriptor{}, err
	}
	config, configErr := g.remember("application/vnd.oci.image.config.v1+json", configure(repository, tag, layer))
	image, err := g.remember(manifestType, manifest{2, manifestType, config, []descriptor{layer}})
	return image, errors.Join(configErr, err)
}

func (g *registry) layer(repository, tag string) (descriptor, error) {
	minor := regexp.MustCompile(`^v\d+\.\d+`).FindString(tag)
	links, _ := filepath.Glob(g.cache.Path("*", "repositories", repository+":"+minor))
	if len(links) == 0 {
		links, _ = filepath.Glob(g.cache.Path("*", "repositories", repository))
	}
	if len(links) == 0 {
		return descriptor{}, os.ErrNotExist
	}
	blob, err := os.Readlink(links[0])
	if err != nil {
		return descriptor{}, err
	}
	info, err := os.Stat(links[0])
	if err != nil {
		return descriptor{}, err
	}
	return descriptor{"application/vnd.oci.image.layer.v1.tar", "sha256:" + filepath.Base(blob), info.Size()}, nil
}

func configure(repository, tag string, layer descriptor) imageConfig {
	image := imageConfig{OS: "linux", Architecture: runtime.GOARCH}
	image.RootFS.Type, image.RootFS.DiffIDs = "layers", []string{layer.Digest}
	image.Config.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin", "IMAGE=" + repository + ":" + tag}
	switch name := path.Base(repository); {
	case name == "rke-tools":
		image.Config.Volumes = map[string]struct{}{"/opt/rke-tools": {}}
		fallthrough
	case name == "hyperkube", strings.HasSuffix(name, "etcd"), strings.HasSuffix(name, "pause"), name == "busybox":
		image.Config.Cmd = []string{"sleep", "infinity"}
	case strings.HasPrefix(name, "cert-manager"), strings.HasSuffix(name, "kube-controllers"):
		image.Config.User = "1000" // their pods set runAsNonRoot and name no user
		fallthrough
	default:
		image.Config.Entrypoint = []string{"/workload"}
	}
	return image
}

func (g *registry) remember(mediaType string, document any) (descriptor, error) {
	content, err := json.Marshal(document)
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(content))
	g.documents.Store(digest, content)
	return descriptor{mediaType, digest, int64(len(content))}, err
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, `{"errors":[{"code":%q,"message":%q}]}`, code, message)
}
