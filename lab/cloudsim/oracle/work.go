package oracle

import (
	"net/http"
	"slices"
	"time"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

// A work is a work request.
type work struct {
	id, operation string
	cluster       *cloudsim.Cluster
	// outcome says whether it has ended, and has the error of one that failed.
	outcome func() (ended bool, fault *refusal)
}

func (k *work) status() string {
	switch ended, fault := k.outcome(); {
	case !ended:
		return "IN_PROGRESS"
	case fault != nil:
		return "FAILED"
	}
	return "SUCCEEDED"
}

// accept answers a request with a new work request.
func (s *server) accept(w http.ResponseWriter, operation string, c *cloudsim.Cluster, outcome func() (bool, *refusal)) *refusal {
	k := &work{ocid("clustersworkrequest", s.NewID()), operation, c, outcome}
	s.works = append(s.works, k)
	k.announce(w)
	return nil
}

func (k *work) announce(w http.ResponseWriter) {
	w.Header().Set("opc-work-request-id", k.id)
	w.WriteHeader(http.StatusAccepted)
}

// start accepts a change, and has schedule make it later. The change returns the error with which it fails.
func (s *server) start(w http.ResponseWriter, operation string, c *cloudsim.Cluster, schedule func(func()), change func() *refusal) *refusal {
	ended, fault := false, (*refusal)(nil)
	schedule(func() { ended, fault = true, change() })
	return s.accept(w, operation, c, func() (bool, *refusal) { return ended, fault })
}

// once carries out a create only once for each opc-retry-token.
func (s *server) once(create handler) handler {
	return func(w http.ResponseWriter, r *http.Request) *refusal {
		token := r.Header.Get("opc-retry-token")
		if earlier := s.tokens[token]; earlier != nil {
			earlier.announce(w)
			return nil
		}
		if len(token) > 64 {
			return invalidUnless(false, "opc-retry-token")
		}
		refused := create(w, r)
		if refused == nil && token != "" {
			s.tokens[token] = s.works[len(s.works)-1]
		}
		return refused
	}
}

func (s *server) isWorkingOn(c *cloudsim.Cluster) bool {
	return slices.ContainsFunc(s.works, func(k *work) bool { return k.cluster == c && k.status() == "IN_PROGRESS" })
}

func (k *work) render() object {
	return object{"id": k.id, "operationType": k.operation, "status": k.status(), "compartmentId": Settings(k.cluster).Compartment}
}

func (s *server) listWorks(w http.ResponseWriter, r *http.Request) *refusal {
	var all []object
	query := r.URL.Query()
	for _, k := range s.works {
		if isAsked(r, k.cluster) && (!query.Has("status") || slices.Contains(query["status"], k.status())) {
			all = append(all, k.render())
		}
	}
	return replyPage(w, r, all)
}

func (s *server) onWork(h func(http.ResponseWriter, *http.Request, *work) *refusal) handler {
	return func(w http.ResponseWriter, r *http.Request) *refusal {
		if i := slices.IndexFunc(s.works, func(k *work) bool { return k.id == r.PathValue("id") }); i >= 0 {
			return h(w, r, s.works[i])
		}
		return notFound()
	}
}

func getWork(w http.ResponseWriter, _ *http.Request, k *work) *refusal { return ok(w, k.render()) }

func listWorkErrors(w http.ResponseWriter, r *http.Request, k *work) *refusal {
	var all []object
	if _, fault := k.outcome(); fault != nil {
		all = append(all, object{"code": fault.code, "message": fault.message, "timestamp": time.Now().UTC().Format(time.RFC3339)})
	}
	return replyPage(w, r, all)
}
