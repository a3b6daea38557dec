package config

import (
	"regexp"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
)

var (
	importableName = lazy.Regexp(`^[a-z0-9][a-z0-9-]{0,61}[a-z0-9]$`)
	// Rancher keeps these for itself and for the ids that it generates.
	reservedByRancher = regexp.MustCompile(`^(local|c-[a-z0-9]{5})$`)
)

func (l *loader) resolveImport(o *outline, s *slot) {
	c := s.cluster
	if c == nil || c.ImportTo == "" {
		return
	}
	at := &c.ImportTo
	if c.Untouched {
		l.reject(at, "Give the cluster a kube_config, or remove import_to.", "a cluster with create: false and no kube_config is left alone, so it cannot be imported")
		return
	}
	target := l.findManager(o, at)
	if target == nil {
		return
	}
	if target == s {
		l.reject(at, `Remove import_to, or set it to "" if it is one of the defaults.`, "%s cannot be imported into itself", c.Name)
		return
	}
	if !importableName().MatchString(c.Name) || reservedByRancher.MatchString(c.Name) {
		l.reject(&c.Name, "Use 2 to 63 lower-case letters, digits and hyphens, other than local and c- with five characters.",
			"Rancher does not take %q as the name of an imported cluster", c.Name)
	}
	if manager := l.clusterOf(target); manager != nil {
		l.checkManager(c, manager)
		if c.Manager = manager; c.Fleet != nil {
			c.Fleet.Manager = manager
		}
	}
}

func (l *loader) findManager(o *outline, name *string) *slot {
	if s := o.slots[*name]; s != nil {
		return s
	}
	if d := o.declared(*name); d != nil {
		l.reject(name, "Name one cluster, such as "+d.slots[0].name+".", "%s is a fleet", *name)
		return nil
	}
	hint := suggest(*name, o.names())
	if i := slices.IndexFunc(o.declarations, func(d *declaration) bool { return d.Key == *name }); i >= 0 {
		hint = "Did you mean " + o.declarations[i].name + "? Give the cluster's whole name, not its key."
	}
	l.reject(name, hint, "no cluster is named %q", *name)
	return nil
}

func (l *loader) checkManager(c, manager *Cluster) {
	switch at := &c.ImportTo; {
	case manager.Untouched:
		l.reject(at, "Give it kube_config and rancher, or name another cluster.", "%s has create: false and no kube_config, so it cannot be reached", manager.Name)
	case manager.Rancher == nil:
		l.reject(at, "Add a rancher key to it, or name another cluster.", "%s has no Rancher", manager.Name)
	case manager.ImportTo != "":
		l.reject(at, "Remove its import_to, or name another cluster.", "%s is itself imported, into %s", manager.Name, manager.ImportTo)
	case manager.Environment == nil:
	case c.Environment == nil:
		l.reject(at, "Move the Rancher's cluster under clusters, or this one into an environment.",
			"%s is in the environment %s, and what is under clusters waits for no environment", manager.Name, manager.Environment.Name)
	case manager.Environment.Wave > c.Environment.Wave:
		l.reject(at, "Move the Rancher's cluster under clusters, or give its environment a lower promotion_order.",
			"%s is in the environment %s, which rolls out after %s", manager.Name, manager.Environment.Name, c.Environment.Name)
	}
}
