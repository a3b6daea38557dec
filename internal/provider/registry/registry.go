// Package registry lists the providers that the program has. No other package imports one.
package registry

import (
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/ack"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/aks"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/digitalocean"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/eks"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/gke"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/linode"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/oracle"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/scaleway"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/existing"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/rke2"
	"github.com/bootstrap-k8s/bootstrap/internal/rke"
)

// Engines returns the providers that build Kubernetes on the user's machines.
func Engines() []engine.Provider {
	return []engine.Provider{
		rke.Provider(),
		rke2.Provider(),
	}
}

// Clouds returns the providers that order a cluster from a cloud.
func Clouds() []cloud.Provider {
	return []cloud.Provider{
		gke.Provider(),
		ack.Provider(),
		digitalocean.Provider(),
		linode.Provider(),
		eks.Provider(),
		aks.Provider(),
		scaleway.Provider(),
		oracle.Provider(),
	}
}

// Named returns the provider of a name that the configuration has accepted.
func Named(name string) provider.Provider {
	if found, known := Find(Engines(), name); known {
		return found
	}
	if found, known := Find(Clouds(), name); known {
		return found
	}
	return existing.Provider{Engines: Engines()}
}

// Find picks one of the providers by its name.
func Find[P provider.Provider](among []P, name string) (found P, known bool) {
	if i := slices.Index(Names(among), name); i >= 0 {
		return among[i], true
	}
	return found, false
}

// Names returns the values of the key provider that stand for these.
func Names[P provider.Provider](providers []P) (names []string) {
	for _, p := range providers {
		names = append(names, p.String())
	}
	return names
}

// Rules is what the configuration needs to know of the providers.
func Rules() (rules config.Providers) {
	for _, p := range Engines() {
		rules.Engines = append(rules.Engines, p.EngineRules)
	}
	for _, p := range Clouds() {
		rules.Clouds = append(rules.Clouds, p.CloudRules)
	}
	return rules
}

// EngineWith returns the first engine that has a capability, which may be none.
func EngineWith[C any]() (name string, capability C) {
	for _, p := range Engines() {
		if found, has := p.Plain().(C); has {
			return p.Name, found
		}
	}
	return "", capability
}
