package config

import (
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

const longestName = 63

// A cluster's name becomes a folder's, also where the file system ignores case.
var clusterName = lazy.Regexp(`^[a-z0-9]([a-z0-9._-]{0,61}[a-z0-9])?$`)

// A claim is one use of a name. Clusters, fleets and environments share their names, since --only takes them all.
type claim struct {
	at   tree.Position
	what string
}

func (d *declaration) claim() claim {
	what := "the cluster"
	if d.fleet != nil {
		what = "the fleet"
	}
	if d.derivation != "" {
		what += " named after " + d.derivation
	}
	return claim{d.nameAt, what}
}

func (l *loader) checkNames(o *outline) {
	claims := map[string]claim{}
	take := func(name string, c claim) bool {
		other, taken := claims[name]
		if taken {
			l.Add(c.at.Errorf("Give one of them another key. In an environment, you can also set name.",
				"%+q names both %s here and %s at %s", name, c.what, other.what, other.at))
			return false
		}
		claims[name] = c
		return true
	}
	o.slots = map[string]*slot{}
	for _, d := range o.declarations {
		if !take(d.name, d.claim()) {
			continue
		}
		for _, s := range d.slots {
			if s.exists() && (d.fleet == nil || take(s.name, claim{d.nameAt, "a member of the fleet " + d.name})) {
				o.slots[s.name] = s
			}
		}
	}
	for _, e := range o.environments {
		for i, name := range slices.Compact([]string{e.ID, e.Name}) {
			// An environment may share a name with its only cluster: both readings select the same.
			if name != "" && (len(e.declarations) != 1 || e.declarations[0].name != name) {
				take(name, claim{[]tree.Position{e.at, e.nameAt}[i], "the environment"})
			}
		}
	}
}

// nameRemark explains a name that the file does not spell out.
func (s *slot) nameRemark() remark {
	switch {
	case s.derivation != "" && s.fleet != nil:
		return remark{fmt.Sprintf("the name is derived from %s, and the number %d", s.derivation, s.number), "Set name on the fleet."}
	case s.derivation != "":
		return remark{"the name is derived from " + s.derivation, "Set name on the cluster."}
	case s.fleet != nil:
		return remark{"the name is the fleet's with a number", "Rename the fleet."}
	}
	return remark{}
}
