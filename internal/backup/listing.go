package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
)

// A Kind says how a backup came about.
type Kind string

// The kinds. An automatic backup was taken before an operation.
const (
	KindScheduled Kind = "scheduled"
	KindManual    Kind = "manual"
	KindAutomatic Kind = "automatic"
)

// An Entry is what the name of a backup tells.
type Entry struct {
	// Place is a path or an s3:// URL.
	Place string    `json:"place"`
	Taken time.Time `json:"taken"`
	Size  int64     `json:"size"`
	Kind  Kind      `json:"kind"`
	// ClusterID tells a cluster from another that has had its name. Only a bucket has it.
	ClusterID string `json:"cluster_id,omitempty"`
	// Series tells the scheduled backups of a cluster from those of a copy, which has the same keys.
	Series string `json:"series,omitempty"`

	beforeRestore bool
}

// ClusterID is short for an engine's identity, and gives nothing of it away. It is "" for none.
func ClusterID(identity []byte) string {
	if len(identity) == 0 {
		return ""
	}
	return fmt.Sprintf("%.4x", sha256.Sum256(bytes.TrimSpace(identity)))
}

// ManualKey names in the bucket a backup that a user has asked for.
func ManualKey(cluster, id string, taken time.Time) string {
	return fmt.Sprintf("%s-%s-%s-%s.tar.gz.age", cluster, taken.UTC().Format(state.TimeLayout), id, KindManual)
}

var (
	ownName       = regexp.MustCompile(`^(.+)-(\d{4}-\d\d-\d\dT\d{6})(?:-([0-9a-f]{8})-([0-9a-f]{8}|manual))?\.tar\.gz(?:\.age)?$`)
	automaticName = regexp.MustCompile(`^(\d{4}-\d\d-\d\dT\d{6})-before-(.+)\.tar\.gz\.age$`)
)

// ParseName reads a name that bootstrap has given to a backup of the cluster.
func ParseName(cluster, name string) (e Entry, ok bool) {
	var taken string
	if parts := automaticName.FindStringSubmatch(name); parts != nil {
		taken, e.Kind, e.beforeRestore = parts[1], KindAutomatic, parts[2] == "restore"
	} else if parts := ownName.FindStringSubmatch(name); parts != nil && parts[1] == cluster {
		taken, e.Kind, e.ClusterID = parts[2], KindManual, parts[3]
		if series := parts[4]; series != "" && series != string(KindManual) {
			e.Kind, e.Series = KindScheduled, series
		}
	}
	var err error
	e.Taken, err = time.Parse(state.TimeLayout, taken)
	return e, err == nil
}

// Latest picks from entries, which have the oldest first, the newest of the cluster with the given id, or with "" of the
// only one. It passes over what a restore has replaced, so that a restore which is repeated takes the same backup.
func Latest(entries []Entry, id string) (Entry, error) {
	const hint = "`bootstrap backup list` shows them all. Name the one that you mean."
	entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
		return e.beforeRestore || id != "" && e.ClusterID != "" && e.ClusterID != id
	})
	if len(entries) == 0 {
		return Entry{}, fail.Hint(errors.New("there is no backup"),
			"`bootstrap backup list` shows where it has looked, and the backups of earlier clusters with this name.")
	}
	var ids, series []string
	for _, e := range entries {
		ids, series = append(ids, e.ClusterID), append(series, e.Series)
	}
	ids, series = slices.DeleteFunc(ids, isEmpty), slices.Compact(slices.DeleteFunc(series, isEmpty))
	if ids = slices.Compact(slices.Sorted(slices.Values(ids))); len(ids) > 1 {
		return Entry{}, fail.Hint(fmt.Errorf("the backups are of several clusters that have had this name: %s", strings.Join(ids, ", ")), hint)
	}
	// One series after another is a cluster that has been moved. Two that take turns are a cluster and its copy.
	if last := len(series) - 1; last > 0 && slices.Contains(series[:last], series[last]) {
		return Entry{}, fail.Hint(fmt.Errorf("two sets of machines have backed this cluster up at the same time, as the series %s and %s",
			series[last-1], series[last]), hint)
	}
	return entries[len(entries)-1], nil
}

func isEmpty(text string) bool { return text == "" }
