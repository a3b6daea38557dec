package run

import (
	"sync"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
)

// unselected holds the clusters with Rancher that --only has left out. They are read only when a migration's guard asks.
type unselected struct {
	sync.Mutex
	load func(name string) (*config.Config, error)
	// opened has nil for one that cannot be read, as when its secrets are not at hand.
	opened map[string]*playbook.Playbook
}

// otherRanchers returns the file's clusters with Rancher, other than the named one.
func (s *Selection) otherRanchers(own string) (others []*playbook.Playbook) {
	for _, name := range s.Config.MayHaveRancher() {
		if name == own {
			continue
		}
		other := s.opened[name]
		if other == nil {
			other = s.unselected.open(name, s.deps)
		}
		if other != nil && other.Rancher != nil {
			others = append(others, other)
		}
	}
	return others
}

func (u *unselected) open(name string, deps func() cluster.Deps) *playbook.Playbook {
	u.Lock()
	defer u.Unlock()
	if _, tried := u.opened[name]; !tried {
		u.opened[name] = nil
		if cfg, err := u.load(name); err == nil {
			if target, err := cluster.Open(cfg.Clusters[0], deps(), nil); err == nil {
				u.opened[name] = playbook.For(target)
			}
		}
	}
	return u.opened[name]
}

func (u *unselected) close() {
	for _, target := range u.opened {
		if target != nil {
			target.Close()
		}
	}
}
