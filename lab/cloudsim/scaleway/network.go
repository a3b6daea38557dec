package scaleway

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

// mostNetworks is the default quota of one VPC.
const mostNetworks = 100

type network struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Region  string   `json:"region"`
	Project string   `json:"project_id"`
	Tags    []string `json:"tags"`
}

func (s *server) network(region, id string) *network {
	if i := slices.IndexFunc(s.networks, func(n *network) bool { return n.Region == region && n.ID == id }); i >= 0 {
		return s.networks[i]
	}
	return nil
}

func (s *server) networksThat(match func(*network) bool) []*network {
	return slices.DeleteFunc(slices.Clone(s.networks), func(n *network) bool { return !match(n) })
}

func (s *server) listNetworks(w http.ResponseWriter, r *http.Request) {
	replyPage(w, r, "private_networks", s.networksThat(func(n *network) bool { return passes(r, n.Region, n.Project, n.Name) }))
}

// createNetwork puts it into the default VPC of its project and region.
func (s *server) createNetwork(w http.ResponseWriter, r *http.Request) {
	in := new(network)
	if !decode(w, r, in) || !valid(w, cmp.Or(faultUnless(in.Name != "", "name"), faultUnless(in.Project != "", "project_id"))) {
		return
	}
	in.ID, in.Region = cloudsim.UUID(s.NewID()), r.PathValue("region")
	if len(s.networksThat(func(n *network) bool { return n.Region == in.Region && n.Project == in.Project })) >= mostNetworks {
		cloudsim.Reply(w, http.StatusForbidden, object{"type": "quotas_exceeded", "message": "quota(s) exceeded for this resource",
			"details": []object{{"resource": "private_networks", "quota": mostNetworks, "current": mostNetworks}}})
		return
	}
	s.Writes++
	s.networks, s.Others["network "+in.ID] = append(s.networks, in), true
	ok(w, in)
}

// deleteNetwork counts only the cluster that was created in a network as its user, and not the copies that Crowd has made.
func (s *server) deleteNetwork(w http.ResponseWriter, r *http.Request) {
	doomed := s.network(r.PathValue("region"), r.PathValue("id"))
	switch {
	case doomed == nil:
		notFound(w, "private_network", r.PathValue("id"))
	case s.Find(func(c *cloudsim.Cluster) bool { return s.attached[c] == doomed.ID }) != nil:
		cloudsim.Reply(w, http.StatusPreconditionFailed, object{"type": "precondition_failed", "message": "precondition is not respected",
			"precondition": "resource_still_in_use", "help_message": "Private Network must be empty to be deleted"})
	default:
		s.Writes++
		s.networks = s.networksThat(func(n *network) bool { return n != doomed })
		delete(s.Others, "network "+doomed.ID)
		w.WriteHeader(http.StatusNoContent)
	}
}
