package rke2

import (
	"crypto/x509"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// Diff lists each node's work. A first build, a join and a repair need no confirmation; a restart of what runs does.
func (k kubernetes) Diff(o *observation) (step.Diff, error) {
	diff := step.Diff{Waiting: o.waiting}
	if err := o.refuse(); err != nil {
		return diff, err
	}
	diff.Warnings = o.chartWarnings()
	if len(o.machines.where((*machine).hasEtcdData)) == 0 {
		diff.Add(step.Create, "cluster", "Kubernetes %s on %s", k.Cluster.EngineVersion, engine.List(o.machines.names()))
		return diff, nil
	}
	inUse := map[string]*x509.Certificate{}
	for _, m := range o.machines {
		w := o.workOn(m)
		if change := o.changeOn(m, w); change.Detail != "" {
			diff.Changes = append(diff.Changes, change)
		}
		// A node that is down renews an expired certificate when it starts.
		if name, cert := m.certificate(); cert != nil && m.active() && !w.renew {
			inUse[name] = cert
		}
	}
	diff.Changes = slices.Concat(diff.Changes, o.chartChanges(), o.canalChanges())
	settled := o.settled()
	settled.APINames = o.stored.APINames // Compare keeps this copy current
	if len(diff.Changes) == 0 && !reflect.DeepEqual(o.stored, settled) {
		diff.Add(step.Update, string(StateFile), "record the nodes, the version and the administrator as they are")
	}
	return diff, engine.CheckExpiry(&diff, inUse)
}

// changeOn has no Detail for a node that is as it should be.
func (o *observation) changeOn(m *machine, w work) step.Change {
	change := step.Change{Action: step.Update, Subject: "node " + m.Name, Detail: w.describe()}
	if !m.hasRun() {
		change.Action, change.Detail = step.Create, strings.Join(m.Roles, ", ")
		return change
	}
	if _, adopted := o.adopted(m); adopted {
		change.Fields = w.changes // the two files differ in much that means the same
	} else if w.writes(configFile) {
		change.Fields = m.config.changesTo(w.config)
	}
	node := m.in(o.nodes)
	switch wanted := o.cluster.EngineVersion; {
	case o.resumesUpgrade() && (w.install || slices.ContainsFunc(w.unread, isProgram)):
		change.Detail = "finish the upgrade to " + wanted
	case m.version() != "" && m.version() != wanted && !o.keeps:
		change.Detail, change.Confirm = m.version()+" to "+wanted, "upgrades Kubernetes after a backup, draining "+o.atATime(m)
	case !m.active():
		change.Detail = join(change.Detail, "start "+unitOf(m.Node)+", which is "+m.seen.Get("ActiveState"))
	case w.install || len(w.unread) > 0:
		change.Detail, change.Confirm = join(change.Detail, restartReason(w)), "restarts the Kubernetes services, "+o.atATime(m)
	case w.renew:
		change.Detail = join(change.Detail, "renew its certificates, and restart its services")
	case w.writes(ingressFile) && (m.seen.Pairs("file").Has(ingressFile) || o.runsIngress()) && !o.hasIngressValues():
		change.Confirm = "restarts the ingress controller, one node at a time"
	case node != nil && engine.Cordoned(*node):
		change.Detail = join(change.Detail, "uncordon it after its upgrade")
	}
	return change
}

func isProgram(input string) bool { return path.Base(input) == "rke2" }

func restartReason(w work) string {
	if w.install {
		return "install RKE2 again, since files are missing"
	}
	names := make([]string, len(w.unread))
	for i, input := range w.unread {
		names[i] = path.Base(input)
	}
	return "restart to read " + strings.Join(names, " and ")
}

func join(first, second string) string { return strings.TrimPrefix(first+", "+second, ", ") }

func (o *observation) resumesUpgrade() bool { return o.stored.Upgrading == o.cluster.EngineVersion }

// beginsUpgrade is false for an upgrade that was cut off and goes on, and for one that was made by hand.
func (o *observation) beginsUpgrade() bool {
	wanted := o.cluster.EngineVersion
	return !o.keeps && o.stored.Version != "" && o.stored.Version != wanted && !o.resumesUpgrade() &&
		slices.ContainsFunc(o.machines, func(m *machine) bool { return m.hasRun() && m.version() != wanted })
}

// settled returns the record of the cluster once every node is as it should be.
func (o *observation) settled() *record {
	r := &record{Format: o.stored.format(), Token: o.token, Passwords: o.passwords, Version: o.cluster.EngineVersion, Fixed: o.fixed(),
		Admin: o.stored.adminAmong(o.machines), APINames: o.kept}
	if o.keeps {
		r.Version, r.Upgrading, r.Fixed, r.Adopted = o.stored.Version, o.stored.Upgrading, o.stored.Fixed, o.stored.Adopted
	}
	for _, m := range o.machines {
		r.Nodes = append(r.Nodes, memberOf(m.Node.Node, true))
	}
	return r.sorted()
}
