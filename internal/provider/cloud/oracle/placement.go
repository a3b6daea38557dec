package oracle

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// A placement is what a new pool needs that only the cloud knows.
type placement struct {
	machine
	image   string
	domains []string
}

// locate finds the placement of each pool. cluster is an ID, or "all" for one that does not exist yet.
func (a *api) locate(ctx context.Context, cluster, version string, pools ...config.Pool) (all []placement, _ error) {
	offer, err := a.poolOptions(ctx, cluster)
	if err != nil {
		return nil, err
	}
	domains, err := a.domains(ctx)
	if err != nil {
		return nil, err
	}
	images := parseImages(offer.Sources...)
	for _, pool := range pools {
		var p placement
		p.machine, _ = parseMachine(pool.Type) // the configuration has accepted it
		i := slices.IndexFunc(offer.Shapes, func(shape string) bool { return strings.EqualFold(shape, p.shape) })
		if i < 0 {
			return nil, fail.Hint(fmt.Errorf("pool %s: OKE does not offer the shape %s in %s", pool.Name, p.shape, a.spec.Location),
				"Use one of: %s.", strings.Join(offer.Shapes, ", "))
		}
		p.shape = offer.Shapes[i]
		if p.image, err = pickImage(images, p.machine, version, image{system: oracleLinux}); err != nil {
			return nil, err
		}
		if p.domains, err = a.offering(ctx, domains, p.shape); err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	return all, nil
}

func (a *api) poolOptions(ctx context.Context, cluster string) (oke.GetNodePoolOptionsResponse, error) {
	return call(ctx, "listing shapes and images", a.oke.GetNodePoolOptions,
		oke.GetNodePoolOptionsRequest{NodePoolOptionId: &cluster, CompartmentId: &a.compartment, ShouldListAllPatchVersions: new(true)})
}

// domains returns the availability domains that new pools may use. Their names differ from tenancy to tenancy.
func (a *api) domains(ctx context.Context) (names []string, _ error) {
	listed, err := list[struct{ Name string }](ctx, "listing availability domains", a.identity, "/availabilityDomains",
		url.Values{"compartmentId": {a.compartment}})
	if err != nil {
		return nil, err
	}
	for _, domain := range listed {
		names = append(names, domain.Name)
	}
	if len(a.options.AvailabilityDomains) == 0 {
		return names, nil
	}
	var chosen []string
	for _, number := range a.options.AvailabilityDomains {
		i := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(strings.ToUpper(name), "-AD-"+strconv.Itoa(number)) })
		if i < 0 {
			return nil, fail.Hint(fmt.Errorf("%s has no availability domain %d", a.spec.Location, number),
				"Correct oracle.availability_domains. The region has: %s.", strings.Join(names, ", "))
		}
		chosen = append(chosen, names[i])
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}

// offering keeps the domains that have the shape. OKE refuses a pool that names any other.
func (a *api) offering(ctx context.Context, domains []string, shape string) (having []string, _ error) {
	type offer struct{ Shape string }
	for _, domain := range domains {
		offers, err := list[offer](ctx, "listing shapes", a.compute, "/shapes",
			url.Values{"compartmentId": {a.compartment}, "availabilityDomain": {domain}})
		if err != nil {
			return nil, err
		}
		if slices.Contains(offers, offer{shape}) {
			having = append(having, domain)
		}
	}
	if len(having) == 0 {
		return nil, fail.Hint(fmt.Errorf("the shape %s is not offered to you in %s", shape, strings.Join(domains, " or ")),
			"Choose another shape or other oracle.availability_domains, or have the shape's service limit raised.")
	}
	return having, nil
}
