package backups

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bucket"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/schedule"
)

// Schedule is the step for the key backups, or for its absence. proxy is the nodes'. pins are the versions that the
// run installs, which the state directory gets only at its end. They are nil in a run that moves none.
func Schedule(t *cluster.Target, proxy config.Proxy, pins *config.Pins) (schedule.Step, error) {
	s := schedule.Step{Cluster: t.Name, Servers: t.Engine.WithRole(config.RoleEtcd),
		Contents: func(ctx context.Context) (schedule.Contents, error) { return contents(ctx, t, pins) }}
	b := t.Backups
	if b == nil {
		return s, nil
	}
	driver, can := t.Engine.Driver.(engine.Scheduler)
	if !can {
		return s, fail.Hint(fmt.Errorf("the servers of %s cannot take backups by themselves", t.Provider), "Remove the key backups.")
	}
	s.Engine = driver.ScheduledSnapshot()
	s.Settings = &schedule.Settings{URL: b.URL, Endpoint: b.Endpoint, Region: b.Region, Every: time.Duration(b.Every), Keep: b.Keep,
		Recipients: b.Recipients, AccessKeyID: b.AccessKeyID.Reveal(), SecretAccessKey: b.SecretAccessKey.Reveal()}
	// An instance role comes from a link-local address.
	proxy.NoProxy = append([]string{"169.254.0.0/16"}, proxy.NoProxy...)
	if env := host.ProxyEnv(proxy); len(env) > 0 {
		s.Settings.Proxy = env
	}
	if b.CAFile == "" {
		return s, nil
	}
	roots, err := bucket.ReadCA(b.CAFile)
	if err != nil {
		return s, fmt.Errorf("backups.ca_file: %w", err)
	}
	s.Settings.CA = string(certs.Encode(roots...))
	return s, nil
}

// contents leaves out what differs between colleagues: the backup key, and the summary with their SSH users.
func contents(ctx context.Context, t *cluster.Target, pins *config.Pins) (c schedule.Contents, err error) {
	if c.Kubernetes, err = t.Engine.Version(ctx); err != nil {
		return c, err
	}
	if c.ClusterID, err = clusterID(ctx, t); err != nil {
		return c, err
	}
	if c.Files, err = backedUpFiles(ctx, t, func(damage error) error { return damage }); err != nil {
		return c, err
	}
	delete(c.Files, memberOf(state.BackupKey))
	if authority, err := certs.ParseAuthority(c.Files[memberOf(state.Authority)]); err != nil || !authority.HasRootKey() {
		c.Lacking = append(c.Lacking, memberOf(state.Authority))
	}
	if c.Files[memberOf(state.AdminPassword)] == nil {
		c.Lacking = append(c.Lacking, memberOf(state.AdminPassword))
	}
	if pins == nil {
		c.Lacking = append(c.Lacking, memberOf(state.Versions))
	} else {
		c.Files[memberOf(state.Versions)], err = json.Marshal(pins)
	}
	return c, err
}

// clusterID is "" for a state directory that knows no cluster.
func clusterID(ctx context.Context, t *cluster.Target) (string, error) {
	identity, err := t.Engine.Identity(ctx)
	return backup.ClusterID(identity), err
}
