package aks

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

type group struct {
	Name       string            `json:"name"`
	Location   string            `json:"location"`
	Tags       map[string]string `json:"tags,omitempty"`
	Properties struct {
		State string `json:"provisioningState"`
	} `json:"properties"`

	// gone is when its deletion ends.
	gone time.Time
}

// Disk is the key in the Account's Others by which a test puts someone's disk into a resource group.
func Disk(group string) string { return "disk in " + group }

func (s *server) group(r *http.Request) *group {
	name := r.PathValue("group")
	if g := s.groups[name]; g != nil && !g.gone.IsZero() && time.Now().After(g.gone) {
		delete(s.groups, name)
		delete(s.Others, "resource group "+name)
	}
	return s.groups[name]
}

func (s *server) onGroup(next func(*http.Request, *group) *answer) handler {
	return func(r *http.Request) *answer {
		switch g := s.group(r); {
		case g == nil:
			return refuse(http.StatusNotFound, "ResourceGroupNotFound", "Resource group '%s' could not be found.", r.PathValue("group"))
		case !g.gone.IsZero() && r.Method == http.MethodPut:
			return refuse(http.StatusConflict, "ResourceGroupBeingDeleted", "The resource group '%s' is in deprovisioning state.", g.Name)
		default:
			return next(r, g)
		}
	}
}

func (s *server) getGroup(_ *http.Request, g *group) *answer {
	if g.Properties.State = "Succeeded"; !g.gone.IsZero() {
		g.Properties.State = "Deleting"
	}
	return ok(g)
}

// putGroup replaces the tags of a group that exists.
func (s *server) putGroup(r *http.Request) *answer {
	g := &group{}
	if !cloudsim.Decodes(r, g) || g.Location == "" || !regexp.MustCompile(`^[\w().-]{0,89}[\w()-]$`).MatchString(r.PathValue("group")) {
		return refuse(http.StatusBadRequest, "InvalidResourceGroup", "The resource group needs a valid name and a location.")
	}
	if g.Name = r.PathValue("group"); s.group(r) == nil {
		s.Others["resource group "+g.Name] = true
	}
	s.Writes++
	s.groups[g.Name] = g
	return s.getGroup(r, g)
}

func (s *server) clustersIn(g *group) []*cloudsim.Cluster {
	return slices.DeleteFunc(s.Clusters(), func(c *cloudsim.Cluster) bool { return settingsOf(c).Group != g.Name })
}

// deleteGroup takes all that is in it.
func (s *server) deleteGroup(_ *http.Request, g *group) *answer {
	for _, c := range s.clustersIn(g) {
		c.Delete()
	}
	delete(s.Others, Disk(g.Name))
	s.Writes++
	g.gone = time.Now().Add(s.OperationTime)
	return &answer{status: http.StatusAccepted}
}

func (s *server) listResources(r *http.Request, g *group) *answer {
	type resource struct {
		Name string            `json:"name"`
		Type string            `json:"type"`
		Tags map[string]string `json:"tags"`
	}
	var held []resource
	for _, c := range s.clustersIn(g) {
		held = append(held, resource{c.Name, clusterType, cloudsim.TagMap(c.Tags)})
	}
	if s.Others[Disk(g.Name)] {
		// It has the group's tags, as a common policy sees to.
		held = append(held, resource{"data", "Microsoft.Compute/disks", g.Tags})
	}
	return page(r, held)
}

func tagList(tags map[string]string) ([]string, *answer) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if len(tags) > 50 || key == "" || len([]rune(key)) > 512 || len([]rune(tags[key])) > 256 || strings.ContainsAny(key, `<>%&\?/`) {
			return nil, refuse(http.StatusBadRequest, "InvalidTag", "The tag %s is invalid, or one too many.", key)
		}
	}
	return cloudsim.TagList(tags), nil
}
