package rke2

import (
	"maps"
	"slices"
	"strings"
)

// keepSettings makes the blueprint that of the running cluster, so that a node that joins is like the others,
// and nothing is awaited that the configuration has not brought yet.
func (o *observation) keepSettings() {
	servers := o.machines.where((*machine).hasEtcdData)
	if len(servers) == 0 {
		return
	}
	model, kept := servers[0], *o.settings
	kept.document = maps.Clone(model.config)
	// These are worked out for each node.
	maps.DeleteFunc(kept.document, func(key string, _ any) bool {
		return ownedKey(key) != "" || key == keyTaints || key == keySELinux || key == keyAdmission && model.config.text(key) == admissionFile
	})
	if taints := slices.DeleteFunc(model.config.list(keyTaints), func(taint string) bool { return taint == serverTaint }); len(taints) > 0 {
		kept.document[keyTaints] = taints
	}
	if selinux, given := o.document[keySELinux]; given {
		kept.document[keySELinux] = selinux
	}
	// One server's manifest sets the values for the whole cluster.
	if written, _, _ := strings.Cut(model.seen.Pairs("file").Get(ingressFile), " "); written != digest(header+kept.manifest) {
		kept.manifest = ""
	}
	o.settings, o.keeps = &kept, true
}

// keptWorkOn is workOn for a node that keeps its files and its release. Only its way into the cluster
// may change, and the addresses that the pod network knows.
func (b blueprint) keptWorkOn(m *machine, via way, known *member) work {
	w, wanted := work{config: maps.Clone(m.config), renew: m.awaitsRenewal(known)}, b.config(m, via)
	w.write = m.lacking(b.chartFiles(m))
	if m.active() && slices.Contains(m.seen["ours"], joinFile) {
		w.remove = []string{joinFile}
	}
	if len(w.config) == 0 || wanted.text(keyServer) == m.config.text(keyServer) {
		return w
	}
	w.config[keyServer], w.config[keyToken] = wanted[keyServer], wanted[keyToken]
	if via.server == "" {
		delete(w.config, keyServer)
	}
	w.write = append(w.write, file{configFile, configText(w.config, b.token), 0o600})
	return w
}
