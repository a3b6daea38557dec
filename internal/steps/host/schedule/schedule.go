// Package schedule has a cluster's servers back it up to a bucket while nobody runs bootstrap.
//
// Each server has a timer and a script. The bucket itself is what they agree by: a server takes a backup when the newest
// there is too old, so any of them can be lost. They hold public keys alone, and the state directory's files ready encrypted.
package schedule

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// Engine is how a server takes a snapshot by itself.
type Engine struct {
	// Snapshot is a script that leaves one at $file, and fails on a member without a quorum. Programs are those that it needs.
	Snapshot, Programs string
	// Database is etcd's file. CAFile tells the cluster from one that is built on the machine later.
	Database, CAFile string
}

// ConfigMember is the configuration file's name in a backup.
const ConfigMember = "config/" + config.DefaultFile

// Contents is what a backup holds besides the snapshot.
type Contents struct {
	ClusterID, Kubernetes string
	// Files are by their names as members.
	Files map[string][]byte
	// Lacking names files that a colleague's folder may have in full. What the servers have of them stays.
	Lacking []string
}

// Step keeps the schedule on the servers. It is one step for the cluster, since they share a series.
type Step struct {
	Cluster string
	Servers []host.Node
	Engine  Engine
	// Settings are nil for a cluster that is to have no schedule.
	Settings *Settings
	// Keep takes the settings that the servers have, and starts no schedule where they have none.
	Keep     bool
	Contents func(context.Context) (Contents, error)
}

// State is what Step sees.
type State struct {
	servers  []server
	contents Contents
}

// Observe implements step.Kind.
func (s Step) Observe(ctx context.Context) (seen State, err error) {
	if s.Settings != nil {
		if seen.contents, err = s.Contents(ctx); err != nil {
			return seen, err
		}
	}
	seen.servers, err = parallel.Each(ctx, s.Servers, func(ctx context.Context, node host.Node) (server, error) {
		return observe(ctx, node, s.Engine)
	})
	slices.SortFunc(seen.servers, func(a, b server) int { return strings.Compare(a.Name, b.Name) })
	return seen, err
}

// ours returns the servers whose script is for this cluster.
func (seen State) ours() []server {
	return slices.DeleteFunc(slices.Clone(seen.servers), func(s server) bool {
		return s.record.Series == "" || s.record.ClusterID != seen.contents.ClusterID
	})
}

// blueprint reuses the sealed files that the servers have. One that none has is left without its text, and lost names
// the lacking ones that a change of recipients leaves behind.
func (s Step) blueprint(seen State) (b blueprint, lost []string) {
	b = blueprint{record: record{Version: formatVersion, ClusterID: seen.contents.ClusterID, Settings: *s.Settings},
		cluster: s.Cluster, kubernetes: seen.contents.Kubernetes, engine: s.Engine, sealed: map[string]sealedFile{}}
	ours := seen.ours()
	if len(ours) > 0 {
		if b.Series = ours[0].record.Series; s.Keep {
			b.Settings = ours[0].record.Settings
		}
	}
	for name, content := range seen.contents.Files {
		b.sealed[name] = sealedFile{digest: digestOf(content, b.Settings.Recipients)}
	}
	for _, server := range slices.Backward(ours) {
		for name, held := range server.sealed {
			lacking := slices.Contains(seen.contents.Lacking, name)
			switch {
			case held.digest == b.sealed[name].digest, lacking && slices.Equal(server.record.Settings.Recipients, b.Settings.Recipients):
				b.sealed[name] = held
			case lacking && held.digest != digestOf(seen.contents.Files[name], server.record.Settings.Recipients):
				lost = append(lost, name)
			}
		}
	}
	return b, slices.Compact(slices.Sorted(slices.Values(lost)))
}

// Diff implements step.Kind.
func (s Step) Diff(seen State) (diff step.Diff, _ error) {
	var errs []error
	for _, server := range seen.servers {
		if server.record.Version > formatVersion {
			errs = append(errs, state.TooNew(scriptFile+" on "+server.Name, server.record.Version, formatVersion))
		} else if lacks := server.seen["lacks"]; s.Settings != nil && len(lacks) > 0 {
			errs = append(errs, fail.Hint(fmt.Errorf("%s lacks %s, which its backups need", server.Name, strings.Join(lacks, " and ")),
				"Install that with the distribution's package manager, and run this again."))
		}
	}
	switch {
	case len(errs) > 0:
		return diff, errors.Join(errs...)
	case s.Settings == nil:
		for _, server := range seen.servers {
			if server.hasAny() {
				diff.Changes = append(diff.Changes, step.Change{Action: step.Delete, Subject: "scheduled backups on " + server.Name,
					Detail: "those in the bucket stay", Confirm: "the cluster no longer backs itself up"})
			}
		}
		return diff, nil
	case s.Keep && len(seen.ours()) == 0:
		diff.Warnings = []string{"these servers take no scheduled backups yet. `bootstrap up` starts them"}
		return diff, nil
	}
	b, lost := s.blueprint(seen)
	if len(lost) > 0 {
		return diff, fail.Hint(fmt.Errorf("this folder lacks keys in %s that the backups hold, so it cannot encrypt them for other recipients",
			strings.Join(lost, " and ")), "Change the recipients from the folder that built the cluster, or share that one's state.")
	}
	for rank, server := range seen.servers {
		if change := b.change(server, rank); change.Detail != "" {
			diff.Changes = append(diff.Changes, change)
		}
	}
	return diff, nil
}

// hasSettings reports whether a server has been seen to work with the wanted ones.
func (b blueprint) hasSettings(s server) bool { return reflect.DeepEqual(s.record, b.record) }

// change has no Detail if the server is as it should be.
func (b blueprint) change(s server, rank int) step.Change {
	had, wanted := s.record.Settings, b.Settings
	change := step.Change{Action: step.Update, Subject: "scheduled backups on " + s.Name}
	outdated := func(f file) bool { return f != s.file(f.path) }
	// The configuration's text is compared last, so that a new comment neither hides another change nor renames it.
	rest := b.withConfigOf(s)
	switch {
	case s.record.ClusterID != b.ClusterID:
		change.Action, change.Detail = step.Create, fmt.Sprintf("every %s to %s, keeping %d", wanted.Every, wanted.URL, wanted.Keep)
	case !b.hasSettings(s):
		change.Detail = "change their settings"
		for _, f := range []step.Field{
			{Path: "url", From: had.URL, To: wanted.URL}, {Path: "endpoint", From: had.Endpoint, To: wanted.Endpoint},
			{Path: "every", From: had.Every.String(), To: wanted.Every.String()},
			{Path: "keep", From: strconv.Itoa(had.Keep), To: strconv.Itoa(wanted.Keep)},
			{Path: "recipients", From: strings.Join(had.Recipients, ", "), To: strings.Join(wanted.Recipients, ", ")},
			{Path: "access_key_id", From: had.AccessKeyID, To: wanted.AccessKeyID},
		} {
			if f.From != f.To {
				change.Fields = append(change.Fields, f)
			}
		}
		var effects []string
		if wanted.Keep < had.Keep {
			effects = append(effects, fmt.Sprintf("deletes all but the newest %d", wanted.Keep))
		}
		if !slices.Equal(had.Recipients, wanted.Recipients) {
			effects = append(effects, "changes who can open the new backups")
		}
		change.Confirm = strings.Join(effects, ", and ")
	case !maps.Equal(s.sealed, rest.sealed):
		change.Detail = "bring the keys and the versions in them up to date"
	case slices.ContainsFunc(rest.files(rank, s.seen.Get("ca")), outdated) || s.file(stagedFile).text != "":
		change.Detail = "write their script and timer"
	case !s.timerRuns():
		change.Detail = "have their timer run, now and at every boot"
	case !maps.Equal(s.sealed, b.sealed):
		change.Detail, change.CopiesInput = "bring the configuration in them up to date", true
	}
	return change
}

// withConfigOf returns b with the server's copy of the configuration file in place of its own.
func (b blueprint) withConfigOf(s server) blueprint {
	b.sealed = maps.Clone(b.sealed)
	delete(b.sealed, ConfigMember)
	if held, has := s.sealed[ConfigMember]; has {
		b.sealed[ConfigMember] = held
	}
	return b
}

// Apply implements step.Kind. New settings are tried on every server, and by a whole backup on one, before any has them.
func (s Step) Apply(ctx context.Context, seen State) error {
	if s.Settings == nil {
		return parallel.EachDo(ctx, s.Servers, Remove)
	}
	b, _ := s.blueprint(seen)
	var series [4]byte
	_, _ = rand.Read(series[:]) // it never fails
	b.Series = cmp.Or(b.Series, fmt.Sprintf("%x", series))
	if err := b.seal(seen.contents.Files); err != nil {
		return err
	}
	files := map[string][]file{}
	for rank, server := range seen.servers {
		files[server.Name] = b.files(rank, server.seen.Get("ca"))
	}
	untried := slices.DeleteFunc(slices.Clone(seen.servers), b.hasSettings)
	err := parallel.EachDo(ctx, untried, func(ctx context.Context, s server) error { return s.try(ctx, files[s.Name][0], "try") })
	if err == nil && len(untried) == len(seen.servers) {
		err = untried[0].try(ctx, files[untried[0].Name][0], "now")
	}
	if err != nil {
		return err
	}
	return parallel.EachDo(ctx, seen.servers, func(ctx context.Context, s server) error { return s.install(ctx, files[s.Name]) })
}

func (b blueprint) seal(files map[string][]byte) error {
	recipients, err := backup.ParseRecipients(b.Settings.Recipients)
	if err != nil {
		return err
	}
	for name, held := range b.sealed {
		if held.base64 != "" {
			continue
		}
		text, err := backup.Seal(files[name], recipients)
		if err != nil {
			return err
		}
		b.sealed[name] = sealedFile{held.digest, base64.StdEncoding.EncodeToString(text)}
	}
	return nil
}
