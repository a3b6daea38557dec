package rke2

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// refuse stops what RKE2 would go along with and the cluster might not survive.
func (o *observation) refuse() error {
	if o.restoring {
		return engine.ErrRestoring
	}
	if err := o.refuseMachines(); err != nil || o.stored == nil {
		return err
	}
	// Either token could be the one that the datastore is under by now.
	if o.stored.Rekey != nil || slices.ContainsFunc(o.machines, func(m *machine) bool { return m.token() != "" && m.token() != o.token }) {
		return engine.ErrRekeying
	}
	if err := errors.Join(o.refuseNodeChanges(), o.refuseFixedSettings(), o.refuseBlankEtcd(), o.refuseVersionJump()); err != nil {
		return err
	}
	if o.beginsUpgrade() {
		return engine.CheckUpgradeStart(len(o.machines) > len(o.stored.Nodes), o.unwell())
	}
	return o.refuseRestart()
}

func (o *observation) refuseMachines() error {
	errs := []error{o.refuseChartFiles()}
	for _, m := range o.machines {
		errs = append(errs, o.refuseMachine(m), o.refuseDropIns(m))
	}
	return errors.Join(errs...)
}

func (o *observation) refuseMachine(m *machine) error {
	if _, err := host.ParseSystem(m.seen).Arch(); err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	switch found := m.identity(); {
	case found != "" && o.stored == nil:
		return fail.Hint(fmt.Errorf("%s has RKE2 already, and the state directory holds no token", m.Name),
			"Give the cluster's --working-dir, or run `bootstrap state pull`. To wipe the machine, run `bootstrap node reset %s`.", m.Name)
	case found != "" && found != o.token.identity():
		return fail.Hint(fmt.Errorf("%s has RKE2 without this cluster's token in %s", m.Name, configFile),
			"If it is another cluster's node, take it off the list, or wipe it with `bootstrap node reset %s`. "+
				"If it is this one's, put the file back.", m.Name)
	case m.seen.Has("rpm"):
		return fail.Hint(fmt.Errorf("%s has the package rke2-common, whose files would get in the way of the tarball's", m.Name),
			"Remove that package with dnf or zypper, and keep rke2-selinux.")
	}
	return nil
}

func (o *observation) refuseNodeChanges() error {
	var wanted []config.Node
	var errs []error
	for _, m := range o.machines {
		wanted = append(wanted, m.Node.Node)
		// A new node under a member's name would take over its Node.
		if slices.ContainsFunc(o.machines, func(other *machine) bool { return other != m && other.Name == m.Name }) && o.stored.member(m.InternalAddress) == nil {
			errs = append(errs, fail.Hint(fmt.Errorf("the cluster has a node named %s already", m.Name), "Give the new node another name."))
		}
		if m.identity() != "" && m.isServer() != (m.config.text(keyAgentToken) != "") && o.stored.member(m.InternalAddress) == nil {
			errs = append(errs, fail.Hint(fmt.Errorf("%s was set up with other roles than %v", m.Name, m.Roles), "List it with the roles that it has."))
		}
	}
	for _, known := range o.stored.Nodes {
		if known.Leaving {
			return fail.Hint(fmt.Errorf("the removal of %s has begun and not ended", known.Name), "Run `bootstrap node remove %s` again.", known.Name)
		}
	}
	// Without the API, a node that a colleague has added cannot be told from one that a restore has left out.
	if len(o.nodes) > 0 && o.stored.Version != "" {
		strays := o.machines.where(func(m *machine) bool { return m.hasRun() && o.stored.member(m.InternalAddress) == nil })
		errs = append(errs, engine.CheckStrays(strays.names()))
	}
	var strangers []string
	for _, node := range o.nodes {
		known := slices.ContainsFunc(o.stored.Nodes, func(m member) bool { return m.Name == node.Name })
		if !known && !slices.Contains(o.machines.names(), node.Name) && node.DeletionTimestamp == nil && runsRKE2(node.Status.NodeInfo.KubeletVersion) {
			strangers = append(strangers, node.Name)
		}
	}
	return errors.Join(append(errs, engine.CheckMembers(o.stored.known(), wanted), engine.CheckStrangers(strangers))...)
}

// runsRKE2 is false for such a Node as a virtual kubelet's.
func runsRKE2(kubeletVersion string) bool { return strings.Contains(kubeletVersion, "rke2") }

// refuseFixedSettings goes by the record, and by the servers' own files while a first build is unfinished.
func (o *observation) refuseFixedSettings() error {
	if o.stored.Version != "" {
		return o.checkFixed(o.stored.Fixed)
	}
	if members := o.machines.where((*machine).hasEtcdData); len(members) > 0 {
		return o.checkFixed(members[0].config.fixed())
	}
	return nil
}

func (s *settings) checkFixed(from map[string]string) error {
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(from)) {
		// Left to its default, the DNS address follows the range, which is reported itself.
		if follows := key == keyDNS && s.text(key) == "" && from[keyServices] != s.value(keyServices); !follows {
			errs = append(errs, engine.CheckFixed("rke2."+key, from[key], s.value(key)))
		}
	}
	return errors.Join(errs...)
}

// refuseBlankEtcd catches a rebuilt VM. If it founded the cluster, it would found a second one.
func (o *observation) refuseBlankEtcd() error {
	joined := o.machines.servers().where(func(m *machine) bool {
		known := o.stored.member(m.InternalAddress)
		return m.hasEtcdData() || known != nil && known.Joined
	})
	return engine.CheckEtcdData(joined.where(func(m *machine) bool { return !m.hasEtcdData() }).names(), len(joined))
}

// refuseVersionJump goes by the installed programs, which an upgrade by hand may have moved past the record.
func (o *observation) refuseVersionJump() error {
	for _, m := range o.machines.where((*machine).hasRun) {
		running := cmp.Or(m.version(), o.stored.Version)
		if err := engine.CheckVersionPath(m.Name, running, o.cluster.EngineVersion); err != nil {
			return err
		}
		// An upgrade that has begun must be able to end.
		if m.isServer() && !o.resumesUpgrade() {
			if err := checkEtcdUpgrade(m.Name, running, o.cluster.EngineVersion); err != nil {
				return err
			}
		}
	}
	return nil
}

// unwell names what an upgrade would have to wait for, or "".
func (o *observation) unwell() string {
	if down := o.machines.where(func(m *machine) bool { return !m.active() }); len(down) > 0 {
		return "RKE2 to run on " + engine.List(down.names())
	}
	return o.waiting
}

// refuseRestart applies the quorum rule to the first restart, unless a repair comes before it. Apply applies it to each.
func (o *observation) refuseRestart() error {
	if len(o.startedFirst()) > 0 {
		return nil
	}
	for _, m := range o.runningServers() {
		if o.workOn(m).restarts() {
			return engine.CheckRestart(m.Name, o.machines.etcdMembers())
		}
	}
	return nil
}
