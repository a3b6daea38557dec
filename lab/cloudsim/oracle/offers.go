package oracle

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// versions are in order. The last is a preview.
var versions = []string{"v1.31.1", "v1.31.10", "v1.32.1", "v1.32.10", "v1.33.1", "v1.34.0"}

type shape struct {
	// variant is the part of an image's name that it needs.
	variant string
	// ocpus is the most that a flexible shape takes, and zero for a fixed one.
	ocpus float64
	// domains is how many availability domains have it, counted from the first.
	domains int
}

var shapes = map[string]shape{
	"VM.Standard.E4.Flex": {"", 64, 3}, "VM.Standard.E5.Flex": {"", 94, 3}, "VM.Standard2.2": {"", 0, 3},
	"VM.Standard.A1.Flex": {"-aarch64", 76, 2}, "VM.GPU.A10.1": {"-Gen2-GPU", 0, 1}, "BM.Standard.A1.160": {"-aarch64", 0, 0},
}

// An Image is one that nodes can boot.
type Image struct {
	Name string
	// kubernetes is "" for a platform image, which takes any version.
	variant, kubernetes string
}

// ID is the image's OCID.
func (i Image) ID() string {
	return "ocid1.image.oc1.standin." + strings.ToLower(strings.NewReplacer("-", "", ".", "").Replace(i.Name))
}

func images() (all []Image) {
	for _, variant := range []string{"-aarch64", "-Gen2-GPU", ""} {
		all = append(all, Image{"Oracle-Linux-8.10" + variant + "-2025.09.16-0", variant, ""})
		for _, version := range versions {
			for _, build := range []string{"7.9%s-2025.10.01-0-OKE-%s-1400", "8.10%s-2025.09.16-0-OKE-%s-1330", "8.10%s-2025.05.19-0-OKE-%s-804"} {
				all = append(all, Image{fmt.Sprintf("Oracle-Linux-"+build, variant, version[1:]), variant, version})
			}
		}
	}
	return all
}

func minorOf(version string) (minor int) {
	_, _ = fmt.Sscanf(version, "v1.%d.", &minor)
	return minor
}

// upgradesFrom skips no minor version.
func upgradesFrom(version string) []string {
	later := slices.Clone(versions[slices.Index(versions, version)+1:])
	return slices.DeleteFunc(later, func(v string) bool { return minorOf(v) > minorOf(version)+1 })
}

// listedVersions has only the newest patch of each minor version, unless all are asked for.
func listedVersions(r *http.Request) (listed []string) {
	for i, version := range versions {
		if r.FormValue("shouldListAllPatchVersions") == "true" || i == len(versions)-1 || minorOf(versions[i+1]) != minorOf(version) {
			listed = append(listed, version)
		}
	}
	return listed
}

func clusterOptions(w http.ResponseWriter, r *http.Request) *refusal {
	return ok(w, object{"kubernetesVersions": listedVersions(r)})
}

func poolOptions(w http.ResponseWriter, r *http.Request) *refusal {
	var sources []object
	for _, image := range images() {
		sources = append(sources, image.render())
	}
	return ok(w, object{"kubernetesVersions": listedVersions(r), "shapes": slices.Sorted(maps.Keys(shapes)), "sources": sources})
}

func (i Image) render() object {
	return object{"sourceType": "IMAGE", "sourceName": i.Name, "imageId": i.ID()}
}

// domainsOf is nil for a region that the tenancy has not subscribed to.
func domainsOf(r *http.Request) []string {
	return map[string][]string{
		"eu-frankfurt-1": {"Stnd:EU-FRANKFURT-1-AD-1", "Stnd:EU-FRANKFURT-1-AD-2", "Stnd:EU-FRANKFURT-1-AD-3"},
		"eu-amsterdam-1": {"Stnd:eu-amsterdam-1-AD-1"},
	}[region(r)]
}

func hasShape(r *http.Request, domain, name string) bool {
	i := slices.Index(domainsOf(r), domain)
	return i >= 0 && i < shapes[name].domains
}

func listDomains(w http.ResponseWriter, r *http.Request) *refusal {
	var all []object
	for i, name := range domainsOf(r) {
		all = append(all, object{"name": name, "id": ocid("availabilitydomain", i), "compartmentId": Tenancy})
	}
	return replyPage(w, r, all)
}

func listShapes(w http.ResponseWriter, r *http.Request) *refusal {
	var all []object
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		if domain := r.FormValue("availabilityDomain"); domain == "" || hasShape(r, domain, name) {
			all = append(all, object{"shape": name, "isFlexible": shapes[name].ocpus > 0})
		}
	}
	return replyPage(w, r, all)
}
