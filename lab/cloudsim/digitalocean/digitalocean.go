// Package digitalocean stands in for DigitalOcean's API v2, as digitalocean/openapi describes it.
package digitalocean

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

// Token is the one that the stand-in accepts.
const Token = "dop_v1_stand-in-token-of-the-team"

// Settings are what a cluster has in its Extra.
type Settings struct {
	HA            bool   `json:"ha"`
	AutoUpgrade   bool   `json:"auto_upgrade"`
	SurgeUpgrade  bool   `json:"surge_upgrade"`
	VPC           string `json:"vpc_uuid"`
	ClusterSubnet string `json:"cluster_subnet"`
	ServiceSubnet string `json:"service_subnet"`
}

type server struct{ *cloudsim.Account }

type object = map[string]any

// StandIn is a cloudsim.StandIn.
func StandIn(_ testing.TB, a *cloudsim.Account) cloudsim.Dialect {
	const clusters = "/v2/kubernetes/clusters"
	s, mux := server{a}, http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { notFound(w) })
	mux.HandleFunc("GET /v2/account", account)
	mux.HandleFunc("GET /v2/kubernetes/options", options)
	mux.HandleFunc("GET "+clusters, s.list)
	mux.HandleFunc("POST "+clusters, s.create)
	mux.HandleFunc("GET "+clusters+"/{id}", s.on(get))
	mux.HandleFunc("PUT "+clusters+"/{id}", s.on(atRest(s.update)))
	mux.HandleFunc("DELETE "+clusters+"/{id}", s.on(remove))
	mux.HandleFunc("GET "+clusters+"/{id}/credentials", s.on(s.credentials))
	mux.HandleFunc("GET "+clusters+"/{id}/upgrades", s.on(listUpgrades))
	mux.HandleFunc("POST "+clusters+"/{id}/upgrade", s.on(atRest(upgrade)))
	mux.HandleFunc("POST "+clusters+"/{id}/node_pools", s.on(atRest(addPool)))
	mux.HandleFunc("GET "+clusters+"/{id}/node_pools/{pool}", s.on(getPool))
	mux.HandleFunc("PUT "+clusters+"/{id}/node_pools/{pool}", s.on(atRest(updatePool)))
	mux.HandleFunc("DELETE "+clusters+"/{id}/node_pools/{pool}", s.on(atRest(deletePool)))
	return cloudsim.Dialect{
		Hosts:    []string{"api.digitalocean.com"},
		Env:      []string{"DIGITALOCEAN_ACCESS_TOKEN=" + Token},
		WrongEnv: []string{"DIGITALOCEAN_ACCESS_TOKEN=dop_v1_revoked"},
		Secrets:  []string{Token, "dop_v1_revoked"},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+Token {
				refuse(w, http.StatusUnauthorized, "unauthorized", "Unable to authenticate you.")
				return
			}
			mux.ServeHTTP(w, r)
		}),
		Throttle: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Ratelimit-Limit", "5000")
			refuse(w, http.StatusTooManyRequests, "too_many_requests", "API rate limit exceeded.")
		},
	}
}

type clusterHandler func(http.ResponseWriter, *http.Request, *cloudsim.Cluster)

func (s server) on(handle clusterHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if c := s.Find(func(c *cloudsim.Cluster) bool { return cloudsim.UUID(c.ID) == r.PathValue("id") }); c != nil {
			handle(w, r, c)
		} else {
			notFound(w)
		}
	}
}

func atRest(handle clusterHandler) clusterHandler {
	return func(w http.ResponseWriter, r *http.Request, c *cloudsim.Cluster) {
		if c.State != cloudsim.Ready {
			invalid(w, "the cluster is not running")
			return
		}
		handle(w, r, c)
	}
}

func account(w http.ResponseWriter, _ *http.Request) {
	cloudsim.Reply(w, http.StatusOK, object{"account": object{"uuid": "b6fr89dbf6d9156cace5f3c78dc9851d", "email": "ops@example.com", "status": "active",
		"team": object{"uuid": "5df3e3004a17e242b7c20ca6c9fc25b7", "name": "Platform"}}})
}

func decode(w http.ResponseWriter, r *http.Request, into any) bool {
	if err := json.NewDecoder(r.Body).Decode(into); err != nil {
		refuse(w, http.StatusBadRequest, "bad_request", err.Error())
		return false
	}
	return true
}

func refuse(w http.ResponseWriter, status int, id, message string) {
	cloudsim.Reply(w, status, object{"id": id, "message": message})
}

func invalid(w http.ResponseWriter, message string) {
	refuse(w, http.StatusUnprocessableEntity, "unprocessable_entity", message)
}

func notFound(w http.ResponseWriter) {
	refuse(w, http.StatusNotFound, "not_found", "The resource you requested could not be found.")
}
