// Package linode stands in for Linode's API v4, as linode/linode-api-docs describes it.
package linode

import (
	"cmp"
	"net/http"
	"strconv"
	"testing"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

// Token is the one that the stand-in accepts.
const Token = "linode-stand-in-token-of-the-account"

type server struct{ *cloudsim.Account }

type object = map[string]any

// StandIn is a cloudsim.StandIn.
func StandIn(_ testing.TB, a *cloudsim.Account) cloudsim.Dialect {
	const clusters, pool = "/v4/lke/clusters", "/v4/lke/clusters/{id}/pools/{pool}"
	s, mux := server{a}, http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { notFound(w) })
	mux.HandleFunc("GET /v4/profile", func(w http.ResponseWriter, _ *http.Request) { ok(w, object{"uid": 1234, "username": "ops"}) })
	mux.HandleFunc("GET /v4/lke/versions", listVersions)
	mux.HandleFunc("GET "+clusters, s.list)
	mux.HandleFunc("POST "+clusters, s.create)
	mux.HandleFunc("PUT "+clusters+"/{id}", s.on(s.update))
	mux.HandleFunc("DELETE "+clusters+"/{id}", s.on(remove))
	mux.HandleFunc("GET "+clusters+"/{id}/kubeconfig", s.on(kubeconfig))
	mux.HandleFunc("GET "+clusters+"/{id}/pools", s.on(listPools))
	mux.HandleFunc("POST "+clusters+"/{id}/pools", s.on(s.addPool))
	mux.HandleFunc("GET "+pool, s.onPool(getPool))
	mux.HandleFunc("PUT "+pool, s.onPool(s.updatePool))
	mux.HandleFunc("DELETE "+pool, s.onPool(s.deletePool))
	mux.HandleFunc("POST "+pool+"/recycle", s.onPool(s.recycle))
	return cloudsim.Dialect{
		Hosts:    []string{"api.linode.com"},
		Env:      []string{"LINODE_TOKEN=" + Token},
		WrongEnv: []string{"LINODE_TOKEN=linode-revoked-token"},
		Secrets:  []string{Token, "linode-revoked-token"},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+Token {
				refuse(w, http.StatusUnauthorized, reason{Reason: "Invalid Token"})
				return
			}
			w.Header().Set("X-Customer-UUID", "ABCDEF01-3456-789A-BCDEF0123456789A")
			mux.ServeHTTP(w, r)
		}),
		Throttle: func(w http.ResponseWriter, _ *http.Request) {
			refuse(w, http.StatusTooManyRequests, reason{Reason: "Too Many Requests"})
		},
	}
}

func (s server) on(handle func(http.ResponseWriter, *http.Request, *cloudsim.Cluster)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := s.Find(func(c *cloudsim.Cluster) bool { return strconv.Itoa(c.ID) == r.PathValue("id") })
		if c == nil {
			notFound(w)
			return
		}
		handle(w, r, c)
	}
}

func (s server) onPool(handle func(http.ResponseWriter, *http.Request, *cloudsim.Cluster, *cloudsim.Pool)) http.HandlerFunc {
	return s.on(func(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) {
		pool := c.Pool(func(p *cloudsim.Pool) bool { return strconv.Itoa(p.ID) == r.PathValue("pool") })
		if pool == nil {
			notFound(w)
			return
		}
		handle(w, r, c, pool)
	})
}

func replyPage(w http.ResponseWriter, r *http.Request, all []object) {
	number, _ := strconv.Atoi(r.FormValue("page"))
	size, _ := strconv.Atoi(r.FormValue("page_size"))
	if number, size = max(number, 1), cmp.Or(size, 100); size < 25 || size > 500 {
		refuse(w, http.StatusBadRequest, reason{"page_size", "Must be 25-500"})
		return
	}
	page, _ := cloudsim.Page(all, (number-1)*size, size)
	ok(w, object{"data": append([]object{}, page...), "page": number, "pages": max(1, (len(all)+size-1)/size), "results": len(all)})
}

// A reason is why a request is refused. The zero value is none.
type reason struct {
	Field  string `json:"field,omitempty"`
	Reason string `json:"reason"`
}

func decode(w http.ResponseWriter, r *http.Request, into any) bool {
	return cloudsim.Decodes(r, into) || valid(w, reason{Reason: "Invalid JSON"})
}

// valid refuses the request if there is a reason to.
func valid(w http.ResponseWriter, why reason) bool {
	if why != (reason{}) {
		refuse(w, http.StatusBadRequest, why)
	}
	return why == reason{}
}

func ok(w http.ResponseWriter, body object) { cloudsim.Reply(w, http.StatusOK, body) }

func refuse(w http.ResponseWriter, status int, why reason) {
	cloudsim.Reply(w, status, object{"errors": []reason{why}})
}

func notFound(w http.ResponseWriter) { refuse(w, http.StatusNotFound, reason{Reason: "Not found"}) }
