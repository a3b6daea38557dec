package versions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// UsesOfRemovedAPIs names the releases, objects and clients that use an API which the hops of a path take away.
// It returns what it has found together with what it could not read.
func UsesOfRemovedAPIs(ctx context.Context, api *kube.Cluster, path []Hop) (uses []string, _ error) {
	if len(path) == 0 {
		return nil, nil
	}
	from, to := config.KnownVersion(path[0].From.Kubernetes).Minor(), config.KnownVersion(path[len(path)-1].To.Kubernetes).Minor()
	if from == to {
		return nil, nil
	}
	going := kube.RemovalsBetween(int(from), int(to))
	say := func(removal kube.Removal, user string) {
		uses = append(uses, fmt.Sprintf("Kubernetes 1.%d removes %s, which %s", removal.In, removal, user))
	}
	releases, releasesErr := helm.List(ctx, api)
	errs := []error{releasesErr}
	for _, release := range releases {
		if release.Status == helm.StatusUninstalled {
			continue
		}
		name := release.Namespace + "/" + release.Name
		objects, err := kube.Parse("its manifest", release.Manifest)
		if err != nil { // the parser might quote a Secret
			errs = append(errs, fmt.Errorf("the manifest of the Helm release %s cannot be read", name))
		}
		for _, object := range objects {
			if i := slices.IndexFunc(going, func(r kube.Removal) bool { return r.GroupVersionKind == object.GroupVersionKind() }); i >= 0 {
				say(going[i], fmt.Sprintf("the Helm release %s uses for %s", name, object.GetName()))
			}
		}
	}
	// Before the objects are listed, which may itself have to ask for an API that is going.
	requested, err := api.RequestedRemovals(ctx, int(from), int(to))
	errs = append(errs, err)
	for _, removal := range going {
		written, err := api.WrittenWith(ctx, removal)
		for _, one := range written {
			say(removal, fmt.Sprintf("%s has used to write %s", one.Manager, one.Object))
		}
		errs = append(errs, err)
	}
	for _, removal := range requested {
		say(removal, "a client has asked for since the API server started")
	}
	return uses, errors.Join(errs...)
}
