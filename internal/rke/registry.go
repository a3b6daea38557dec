package rke

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rancher/rke/docker"
	v3 "github.com/rancher/rke/types"
)

// addRegistry has RKE name its images at the cluster's mirror, and give the login to Docker's pulls and to the kubelets.
func (e *Engine) addRegistry(settings *v3.RancherKubernetesEngineConfig) error {
	given := e.Cluster.Registry
	if given.Mirror == "" && given.Username == "" {
		return nil
	}
	ours := v3.PrivateRegistry{URL: cmp.Or(given.Prefix(), docker.DockerRegistryURL), User: given.Username, Password: given.Password.Reveal(), IsDefault: given.Mirror != ""}
	if slices.ContainsFunc(settings.PrivateRegistries, func(other v3.PrivateRegistry) bool {
		return cmp.Or(other.URL, docker.DockerRegistryURL) == ours.URL || other.IsDefault && ours.IsDefault
	}) {
		return e.badSettings(errors.New("private_registries repeats the cluster's registry key, or has another default"))
	}
	settings.PrivateRegistries = append(settings.PrivateRegistries, ours)
	return nil
}
