package operate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
)

// A Verified backup has been read to its end, and holds usable keys.
type Verified struct {
	*backup.Backup
	provider            string
	stateText, identity []byte
}

// Verify reads a whole backup. The snapshot goes to the file at the given path.
func Verify(ctx context.Context, path, identity, snapshotPath string) (Verified, error) {
	snapshot, err := os.OpenFile(snapshotPath, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return Verified{}, err
	}
	read, err := backup.Read(path, identity, snapshot)
	if err := errors.Join(err, snapshot.Close()); err != nil {
		return Verified{}, err
	}
	v, drivers := Verified{Backup: read, provider: config.ProviderRKE}, playbook.Drivers(engine.Site{})
	for provider, driver := range drivers {
		if text, held := read.Files["state/"+string(driver.StateFile())]; held {
			v.provider, v.stateText = provider, text
		}
	}
	if v.identity, err = drivers[v.provider].IdentityIn(ctx, v.stateText); err != nil {
		return Verified{}, fail.Hint(fmt.Errorf("%s holds no usable %s state: %w", path, strings.ToUpper(v.provider), err), "Use an older backup.")
	}
	return v, nil
}
