package rke

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/rancher/rke/data"
	"github.com/rancher/rke/metadata"
	"github.com/rancher/rke/types/kdm"

	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

// RKE's version table and its logger are global, and it fills the table behind an unlocked check.
// Nearly all of the table is add-on templates, which take longer to parse than a plan takes to run, and only a session needs them.
var (
	// tableInUse is held for reading outside a session, since another cluster's first session refills the table.
	tableInUse sync.RWMutex

	loadVersions = sync.OnceValue(func() error {
		silenceGlobalLogger()
		table, err := tableWithoutTemplates()
		if err != nil || os.Getenv(metadata.RancherMetadataURLEnv) != "" {
			return loadWholeTable()
		}
		tableInUse.Lock()
		defer tableInUse.Unlock()
		if metadata.K8sVersionToRKESystemImages == nil {
			metadata.DefaultK8sVersion = table.RKEDefaultK8sVersions["default"]
			metadata.K8sVersionToRKESystemImages, metadata.K8sVersionToDockerVersions = table.K8sVersionRKESystemImages, table.K8sVersionDockerInfo
			metadata.K8sVersionToServiceOptions = table.K8sVersionServiceOptions
		}
		return nil
	})

	loadWholeTable = sync.OnceValue(func() error {
		silenceGlobalLogger()
		tableInUse.Lock()
		defer tableInUse.Unlock()
		return metadata.InitMetadata(context.Background())
	})
)

// tableWithoutTemplates keeps its text in the user's cache, because unpacking the whole table takes a quarter of a plan's time.
func tableWithoutTemplates() (kdm.Data, error) {
	path := tableCache()
	if text, err := os.ReadFile(path); err == nil {
		if table, err := kdm.FromData(text); err == nil && len(table.K8sVersionRKESystemImages) > 0 {
			return table, nil
		}
	}
	text, err := data.Asset("data/data.json")
	if err != nil {
		return kdm.Data{}, err
	}
	from, to := bytes.Index(text, []byte(`"K8sVersionedTemplates"`)), bytes.LastIndex(text, []byte(`"RKEDefaultK8sVersions"`))
	if from < 0 || to < from {
		return kdm.Data{}, errors.New("RKE's table has another layout")
	}
	text = slices.Concat(text[:from], text[to:])
	if path != "" && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = state.WriteFile(path, text) // without it, the next run unpacks the table again
	}
	return kdm.FromData(text)
}

// tableCache is named after the checksum of the RKE that is built in, and is "" if that is not known.
func tableCache() string {
	dir, err := os.UserCacheDir()
	build, known := debug.ReadBuildInfo()
	if err != nil || !known {
		return ""
	}
	for _, module := range build.Deps {
		if module.Path == "github.com/rancher/rke" && module.Sum != "" && module.Replace == nil {
			return filepath.Join(dir, "bootstrap", fmt.Sprintf("rke-versions-%.8x.json", sha256.Sum256([]byte(module.Sum))))
		}
	}
	return ""
}
