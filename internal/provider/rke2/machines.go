package rke2

import (
	"cmp"
	"slices"
)

type machines []*machine

func (all machines) where(keep func(*machine) bool) machines {
	return slices.DeleteFunc(slices.Clone(all), func(m *machine) bool { return !keep(m) })
}

func (all machines) servers() machines { return all.where((*machine).isServer) }

func (all machines) agents() machines {
	return all.where(func(m *machine) bool { return !m.isServer() })
}

// brokenFirst has a rollout repair a node whose static pod is down, or stop at it, before it touches another.
func (all machines) brokenFirst() machines {
	return slices.Concat(all.where(func(m *machine) bool { return m.downPod != "" }), all.where(func(m *machine) bool { return m.downPod == "" }))
}

func (all machines) names() (names []string) {
	for _, m := range all {
		names = append(names, m.Name)
	}
	return names
}

// wayIn returns how a node joins. Once it has, RKE2 finds the other servers by itself, so the choice
// moves only when its server has left the list, or is down while the node needs it.
func (all machines) wayIn(m *machine) way {
	members := all.where((*machine).hasEtcdData)
	others := members.where(func(other *machine) bool { return other != m })
	healthy := others.where((*machine).healthy)
	current := m.config.text(keyServer)
	if len(others) == 0 || m.hasEtcdData() && current == "" {
		return way{}
	}
	candidates := others
	if !m.active() && len(healthy) > 0 {
		candidates = healthy
	}
	chosen := slices.Concat(candidates.where(func(other *machine) bool { return other.url() == current }), healthy, others)[0]
	via := way{server: chosen.url()}
	for _, server := range slices.Concat(healthy, members) {
		via.caHash = cmp.Or(via.caHash, server.seen.Get("ca-hash"))
	}
	return via
}

// token is the one that all servers have whose files are whole, or none.
func (all machines) token() token {
	var held []token
	for _, m := range all.where(func(m *machine) bool { return !m.token().isZero() }) {
		held = append(held, m.token())
	}
	if held = slices.Compact(held); len(held) == 1 {
		return held[0]
	}
	return token{}
}
