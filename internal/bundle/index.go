package bundle

import (
	"fmt"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
)

const (
	formatVersion = 1

	indexName    = "index.json"
	indexSumName = "index.sha256"
	blobFolder   = "blobs/sha256/"

	blockSize = 512
	// endSize is that of the two empty blocks that end a tar file.
	endSize = 2 * blockSize
)

// The limits on a bundle. All of Rancher's images come to a few thousand members.
const (
	maxIndexBytes    = 16 << 20
	maxMembers       = 100_000
	maxMemberBytes   = 8<<30 - 1 // the most that a plain tar header can say
	maxBundleBytes   = 1 << 40
	maxManifestBytes = 4 << 20
)

// An Index says what a bundle holds.
type Index struct {
	Version int     `json:"version"`
	Files   []File  `json:"files"`
	Images  []Image `json:"images"`
	// Members lists the content in the order of the archive.
	Members []Member `json:"members"`
}

// A File is an Item that is no image.
type File struct {
	Name    string   `json:"name"`
	SHA256  string   `json:"sha256"`
	Package *Package `json:"package,omitempty"`
}

// An Image is a name and the manifests behind it.
type Image struct {
	Name string `json:"name"`
	// Root is what a registry serves under the name.
	Root ocispec.Descriptor `json:"root"`
	// Manifests has the one for each CPU type.
	Manifests map[string]digest.Digest `json:"manifests"`
	Extra     bool                     `json:"extra,omitempty"`
}

// A Member is one piece of content, which is named by its checksum.
type Member struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

var hexSum = lazy.Regexp(`^[0-9a-f]{64}$`)

// check holds the writer and the reader to the same rules.
func (x *Index) check() error {
	if len(x.Members) > maxMembers {
		return fmt.Errorf("it has %d members, and the limit is %d", len(x.Members), maxMembers)
	}
	known, total := map[string]bool{}, int64(0)
	for _, m := range x.Members {
		switch total += m.Size; {
		case !hexSum().MatchString(m.SHA256) || known[m.SHA256]:
			return fmt.Errorf("the member %.80q is not named by a SHA-256 of its own", m.SHA256)
		case m.Size < 0 || m.Size > maxMemberBytes:
			return fmt.Errorf("a member has %d bytes, and the limit is 8 GiB", m.Size)
		case total > maxBundleBytes:
			return fmt.Errorf("its members pass the limit of %d TiB", maxBundleBytes>>40)
		}
		known[m.SHA256] = true
	}
	for _, file := range x.Files {
		if !known[file.SHA256] {
			return fmt.Errorf("no member holds %.200q", file.Name)
		}
	}
	for _, image := range x.Images {
		if whole, err := ImageName(image.Name); err != nil || whole != image.Name {
			return fmt.Errorf("%.200q is not the whole name of an image", image.Name)
		}
		if !known[sumOf(image.Root.Digest)] {
			return fmt.Errorf("no member holds %s", image.Name)
		}
	}
	return nil
}

// sumOf is empty for a digest that is no SHA-256.
func sumOf(d digest.Digest) string {
	if d.Validate() != nil || d.Algorithm() != digest.SHA256 {
		return ""
	}
	return d.Encoded()
}

// footprint is what a member takes in a tar file, with its header and padding.
func footprint(size int64) int64 { return blockSize + size + padding(size) }

func padding(size int64) int64 { return -size & (blockSize - 1) }
