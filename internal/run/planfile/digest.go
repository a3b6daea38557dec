package planfile

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"sync"

	"golang.org/x/crypto/argon2"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Any input may hold a password among text that a reader of the file knows, so each digest is a password hash.
// These costs belong to the format's version.
const (
	argonPasses = 2
	argonKiB    = 19 << 10
	digestBytes = 32
)

// A digester pays once for an input that the members of a fleet share, and for one at a time, which bounds its memory.
type digester struct {
	mu   sync.Mutex
	made map[string]string
}

func (d *digester) digest(salt, name string, value any) (string, error) {
	hash := sha256.New()
	if err := config.WriteCanonical(hash, []any{name, value}); err != nil {
		return "", err
	}
	sum := string(hash.Sum(nil))
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.made == nil {
		d.made = map[string]string{}
	}
	if d.made[salt+sum] == "" {
		key := argon2.IDKey([]byte(sum), []byte(salt), argonPasses, argonKiB, 1, digestBytes)
		d.made[salt+sum] = base64.RawStdEncoding.EncodeToString(key)
	}
	return d.made[salt+sum], nil
}

// A Digester digests the inputs of clusters as a saved plan does, for a command that has to notice a change in them.
type Digester struct{ digests digester }

// Inputs returns the digests by names for messages. It downloads nothing.
func (d *Digester) Inputs(ctx context.Context, salt string, c *config.Cluster, graph *step.Graph) (map[string]string, error) {
	return d.digests.inputs(ctx, salt, Survey{Parts: c.Parts(), Graph: graph}, Cluster{})
}
