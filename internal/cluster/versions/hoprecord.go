package versions

import (
	"encoding/json"
	"errors"

	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

const hopRecordVersion = 1

// A HopRecord says that a hop has begun, and that the cluster has not been seen healthy since. What is left to do is
// observed as ever. The record tells those changes from others, which the user has not agreed to.
type HopRecord struct {
	Version int `json:"version"`
	Hop
	// Inputs are the digests of the configuration with which it began, by names for messages.
	Salt   string            `json:"salt"`
	Inputs map[string]string `json:"inputs"`
}

// readHopRecord returns nil if there is none.
func readHopRecord(dir *state.Dir) (*HopRecord, error) {
	text, found, err := dir.Read(state.Upgrade)
	if !found {
		return nil, err
	}
	var r HopRecord
	switch err := json.Unmarshal(text, &r); {
	case r.Version > hopRecordVersion:
		return nil, state.TooNew(dir.Path(state.Upgrade), r.Version, hopRecordVersion)
	case err != nil || r.Version < 1 || r.From == r.To || checkSet(r.From) != nil || checkSet(r.To) != nil ||
		(r.From.Rancher == "") != (r.To.Rancher == "") || (r.From.CertManager == "") != (r.To.CertManager == ""):
		return nil, dir.Damaged(state.Upgrade, errors.New("it is not the JSON that bootstrap writes"))
	}
	return &r, nil
}

// Save comes before the hop's first change.
func (r HopRecord) Save(dir *state.Dir) error {
	r.Version = hopRecordVersion
	return dir.WriteJSON(state.Upgrade, r)
}

// EndHop removes the record, if there is one.
func EndHop(dir *state.Dir) error {
	if _, found, err := dir.Read(state.Upgrade); !found {
		return err
	}
	return dir.Remove(state.Upgrade)
}
