package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"regexp"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

const drillVersion = 1

var drillID = regexp.MustCompile(`^[A-Z2-7]+$`)

// A drillRecord is in the state directory of a drill's copy from before any of its machines is changed.
type drillRecord struct {
	Version    int          `json:"version"`
	ID         string       `json:"id"`
	Nodes      []string     `json:"nodes"`
	Production []netip.Addr `json:"production"`
}

// ReadDrill returns nil if no drill has begun in the directory.
func ReadDrill(dir *state.Dir) (*config.Drill, error) {
	text, found, err := dir.Read(state.Drill)
	if !found {
		return nil, err
	}
	var r drillRecord
	switch err := json.Unmarshal(text, &r); {
	case r.Version > drillVersion:
		return nil, state.TooNew(dir.Path(state.Drill), r.Version, drillVersion)
	case err != nil || r.Version < 1 || !drillID.MatchString(r.ID) || len(r.Nodes) == 0:
		return nil, fail.Hint(fmt.Errorf("%s is damaged", dir.Path(state.Drill)),
			"Delete %s, and wipe each of the drill's machines with `bootstrap node reset`.", dir.Root())
	}
	return &config.Drill{ID: r.ID, Nodes: r.Nodes, Production: r.Production}, nil
}

// RecordDrill lets later commands find the copy.
func (t *Target) RecordDrill() error {
	return t.State.WriteJSON(state.Drill, drillRecord{drillVersion, t.Drill.ID, t.Drill.Nodes, t.Drill.Production})
}

// checkDrill guards every command: with --working-dir, production's configuration could be applied to the copy's state.
func (t *Target) checkDrill() error {
	if _, err := os.Stat(t.State.Path(state.Drill)); t.Drill != nil || errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return fail.Hint(fmt.Errorf("%s belongs to a drill's copy", t.State.Root()), "Give production's working directory, and --drill.")
}
