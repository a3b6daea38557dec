package cloudsim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A State is what a cluster or pool is doing.
type State int

// The states.
const (
	Creating State = iota
	Ready
	Updating
	Deleting
	// Failed is a creation that ran out of quota.
	Failed
)

// A Cluster is a cluster in any cloud.
type Cluster struct {
	ID                      int
	Name, Location, Version string
	// Tags are as the cloud has them, or KEY=VALUE where it has keys and values.
	Tags  []string
	Pools []*Pool
	State State
	// Extra is whatever else the Dialect keeps. Crowd copies it, but not what it points to.
	Extra any

	account *Account
	created time.Time
	front   *front
}

// A Pool is a group of nodes.
type Pool struct {
	ID                  int
	Name, Type, Version string
	// Nodes is the number over all zones.
	Nodes, Min, Max int
	Autoscale       bool
	Labels          map[string]string
	Taints          []corev1.Taint
	State           State
	Extra           any
}

// Clusters returns all that exist, oldest first.
func (a *Account) Clusters() []*Cluster { return slices.Clone(a.clusters) }

// Listed is Clusters as a list call shows them: without those younger than ListLag.
func (a *Account) Listed() []*Cluster {
	return slices.DeleteFunc(a.Clusters(), func(c *Cluster) bool { return time.Since(c.created) < a.ListLag })
}

// Find returns the first cluster that matches, or nil.
func (a *Account) Find(matches func(*Cluster) bool) *Cluster {
	if i := slices.IndexFunc(a.clusters, matches); i >= 0 {
		return a.clusters[i]
	}
	return nil
}

// Named returns the first cluster with that name, or nil.
func (a *Account) Named(name string) *Cluster {
	return a.Find(func(c *Cluster) bool { return c.Name == name })
}

// Create starts a cluster and its pools, and gives each an ID. Whether a name may repeat is for the Dialect to say.
func (a *Account) Create(c *Cluster) *Cluster {
	a.Creates++
	a.Writes++
	c.ID, c.State, c.account, c.created = a.NewID(), Creating, a, time.Now()
	for _, pool := range c.Pools {
		pool.ID, pool.State = a.NewID(), Creating
	}
	a.clusters = append(a.clusters, c)
	a.MostCreating = max(a.MostCreating, len(slices.DeleteFunc(a.Clusters(), func(c *Cluster) bool { return c.State != Creating })))
	first := slices.Clone(c.Pools)
	a.later(a.CreateTime, func() {
		if c.State != Creating {
			return
		}
		if c.State = Ready; c.Name == a.Failing {
			c.State = Failed
		}
		for _, pool := range first {
			pool.State = c.State
		}
		c.SyncNodes()
	})
	return c
}

// Crowd puts copies of a cluster before it in every list, under other names.
func (a *Account) Crowd(like *Cluster, names []string) {
	crowd := make([]*Cluster, len(names))
	for i, name := range names {
		other := *like
		other.ID, other.Name, other.Pools, other.front = a.NewID(), name, nil, nil
		for _, pool := range like.Pools {
			copied := *pool
			copied.ID = a.NewID()
			other.Pools = append(other.Pools, &copied)
		}
		crowd[i] = &other
	}
	a.clusters = append(crowd, a.clusters...)
}

// Created is when the cluster was ordered.
func (c *Cluster) Created() time.Time { return c.created }

// Busy reports whether an operation is running on the cluster or on one of its pools.
func (c *Cluster) Busy() bool {
	working := func(s State) bool { return s != Ready && s != Failed }
	return working(c.State) || slices.ContainsFunc(c.Pools, func(p *Pool) bool { return working(p.State) })
}

// Update makes a change to the cluster when OperationTime has passed.
func (c *Cluster) Update(change func()) { c.operate(&c.State, Updating, change) }

// AddPool starts a pool and gives it an ID.
func (c *Cluster) AddPool(pool *Pool) *Pool {
	pool.ID, c.Pools = c.account.NewID(), append(c.Pools, pool)
	c.operate(&pool.State, Creating, func() {})
	return pool
}

// UpdatePool makes a change to a pool when OperationTime has passed.
func (c *Cluster) UpdatePool(pool *Pool, change func()) { c.operate(&pool.State, Updating, change) }

// DeletePool starts to remove a pool.
func (c *Cluster) DeletePool(pool *Pool) {
	c.operate(&pool.State, Deleting, func() { c.Pools = slices.DeleteFunc(c.Pools, func(p *Pool) bool { return p == pool }) })
}

// Delete starts to remove the cluster.
func (c *Cluster) Delete() { c.operate(&c.State, Deleting, c.remove) }

// Vanish removes the cluster at once, for a cloud that has no state for a deletion.
func (c *Cluster) Vanish() {
	c.account.Writes++
	c.State = Deleting
	c.remove()
	c.SyncNodes()
}

func (c *Cluster) remove() {
	c.Pools, c.account.clusters = nil, slices.DeleteFunc(c.account.clusters, func(other *Cluster) bool { return other == c })
}

func (c *Cluster) operate(state *State, meanwhile State, change func()) {
	c.account.Writes++
	*state = meanwhile
	c.account.later(c.account.OperationTime, func() {
		if change(); *state == meanwhile && meanwhile != Deleting {
			*state = Ready
		}
		c.SyncNodes()
	})
}

// Pool returns the first pool that matches, or nil.
func (c *Cluster) Pool(matches func(*Pool) bool) *Pool {
	if i := slices.IndexFunc(c.Pools, matches); i >= 0 {
		return c.Pools[i]
	}
	return nil
}

// PoolNamed returns the first pool with that name, or nil.
func (c *Cluster) PoolNamed(name string) *Pool {
	return c.Pool(func(p *Pool) bool { return p.Name == name })
}
