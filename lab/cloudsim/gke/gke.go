// Package gke stands in for Google Kubernetes Engine, for Google's token service, and for one call of Compute Engine.
package gke

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/api/container/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

// Project is the one project that the credentials may use, and their own.
const Project = "acme"

type server struct {
	*cloudsim.Account
	operations []*operation
}

// StandIn is a cloudsim.StandIn. Cluster.Extra is a *container.Cluster, and Pool.Extra a *container.NodePool,
// with the settings that the Account has no field for. A pool named like Conditions.Failing cannot be resized.
func StandIn(t testing.TB, a *cloudsim.Account) cloudsim.Dialect {
	s, mux := &server{Account: a}, http.NewServeMux()
	const location = " container.googleapis.com/v1/projects/{project}/locations/{location}"
	for pattern, handle := range map[string]handler{
		"GET" + location + "/serverConfig":                                                                    func(*http.Request) any { return serverConfig() },
		"GET" + location + "/operations":                                                                      s.listOperations,
		"GET" + location + "/operations/{operation}":                                                          s.getOperation,
		"POST" + location + "/clusters":                                                                       s.create,
		"GET" + location + "/clusters/{cluster}":                                                              s.onCluster(func(_ *http.Request, c *cloudsim.Cluster) any { return describe(c) }),
		"PUT" + location + "/clusters/{cluster}":                                                              s.onCluster(s.update),
		"POST" + location + "/clusters/{cluster}":                                                             s.onCluster(s.clusterVerb),
		"DELETE" + location + "/clusters/{cluster}":                                                           s.onCluster(s.delete),
		"POST" + location + "/clusters/{cluster}/nodePools":                                                   s.onCluster(s.createPool),
		"GET" + location + "/clusters/{cluster}/nodePools/{pool}":                                             s.onPool(func(_ *http.Request, c *cloudsim.Cluster, p *cloudsim.Pool) any { return describePool(c, p) }),
		"PUT" + location + "/clusters/{cluster}/nodePools/{pool}":                                             s.onPool(s.updatePool),
		"POST" + location + "/clusters/{cluster}/nodePools/{pool}":                                            s.onPool(s.poolVerb),
		"DELETE" + location + "/clusters/{cluster}/nodePools/{pool}":                                          s.onPool(s.deletePool),
		"GET compute.googleapis.com/compute/v1/projects/{project}/zones/{zone}/instanceGroupManagers/{group}": s.getGroup,
	} {
		mux.Handle(pattern, s.authorized(handle))
	}
	mux.HandleFunc("POST oauth2.googleapis.com/token", s.token)
	return cloudsim.Dialect{
		Hosts: []string{"container.googleapis.com", "compute.googleapis.com", "oauth2.googleapis.com"},
		Env: []string{"GOOGLE_APPLICATION_CREDENTIALS=" + keyFile(t, keyID),
			"GOOGLE_CLOUD_PROJECT=", "GOOGLE_PROJECT=", "GCLOUD_PROJECT=", "CLOUDSDK_CORE_PROJECT="},
		WrongEnv: []string{"GOOGLE_APPLICATION_CREDENTIALS=" + keyFile(t, "revoked")},
		Secrets:  []string{strings.Split(string(keyPEM()), "\n")[3], RefreshToken},
		Handler:  mux,
		Throttle: func(w http.ResponseWriter, _ *http.Request) {
			reply(w, refuse(http.StatusTooManyRequests, "RESOURCE_EXHAUSTED", "Quota exceeded for quota metric 'Requests'."))
		},
	}
}

// A handler returns the answer's body, which may be a *refusal.
type handler func(*http.Request) any

type refusal struct {
	Code    int    `json:"code"`
	Status  string `json:"status"`
	Message string `json:"message"`
}

func refuse(code int, status, format string, args ...any) *refusal {
	return &refusal{code, status, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "INVALID_ARGUMENT", format, args...)
}

func notFound(r *http.Request) *refusal {
	return refuse(http.StatusNotFound, "NOT_FOUND", "Not found: %s.", strings.TrimPrefix(r.URL.Path, "/v1/"))
}

func reply(w http.ResponseWriter, body any) {
	if refused, ok := body.(*refusal); ok {
		cloudsim.Reply(w, refused.Code, map[string]*refusal{"error": refused})
		return
	}
	cloudsim.Reply(w, http.StatusOK, body)
}

func (s *server) authorized(handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !s.Valid(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
			reply(w, refuse(http.StatusUnauthorized, "UNAUTHENTICATED", "Request had invalid authentication credentials."))
		case r.PathValue("project") != Project:
			reply(w, refuse(http.StatusForbidden, "PERMISSION_DENIED", "Permission denied on resource project %s.", r.PathValue("project")))
		default:
			reply(w, handle(r))
		}
	}
}

// with decodes the body, and refuses fields that the API lacks.
func with[T any](r *http.Request, handle func(*T) any) any {
	decoder, body := json.NewDecoder(r.Body), new(T)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(body); err != nil {
		return invalid("Invalid JSON payload received: %v", err)
	}
	return handle(body)
}

func (s *server) find(location, name string) *cloudsim.Cluster {
	return s.Find(func(c *cloudsim.Cluster) bool { return c.Name == name && c.Location == location })
}

func (s *server) onCluster(handle func(*http.Request, *cloudsim.Cluster) any) handler {
	return func(r *http.Request) any {
		name, _, _ := strings.Cut(r.PathValue("cluster"), ":")
		switch c := s.find(r.PathValue("location"), name); {
		case c == nil || r.Method == http.MethodGet && !slices.Contains(s.Listed(), c):
			return notFound(r)
		case r.Method != http.MethodGet && c.Busy():
			return refuse(http.StatusBadRequest, "FAILED_PRECONDITION", "Cluster is running incompatible operation operation-%d.", c.ID)
		default:
			return handle(r, c)
		}
	}
}

func (s *server) onPool(handle func(*http.Request, *cloudsim.Cluster, *cloudsim.Pool) any) handler {
	return s.onCluster(func(r *http.Request, c *cloudsim.Cluster) any {
		name, _, _ := strings.Cut(r.PathValue("pool"), ":")
		if pool := c.PoolNamed(name); pool != nil {
			return handle(r, c, pool)
		}
		return notFound(r)
	})
}

func serverConfig() *container.ServerConfig {
	all := []string{"1.34.1-gke.1200", "1.33.6-gke.900", "1.33.5-gke.1100", "1.32.9-gke.1000", "1.31.13-gke.1400", "1.30.14-gke.1300", "1.29.15-gke.2000"}
	return &container.ServerConfig{DefaultClusterVersion: all[2], ValidMasterVersions: all[:6], ValidNodeVersions: all, Channels: []*container.ReleaseChannelConfig{
		{Channel: "RAPID", DefaultVersion: all[1], ValidVersions: all[:4]},
		{Channel: "REGULAR", DefaultVersion: all[2], ValidVersions: all[2:5]},
		{Channel: "STABLE", DefaultVersion: all[3], ValidVersions: all[3:6]},
		{Channel: "EXTENDED", DefaultVersion: all[2], ValidVersions: all[2:]},
	}}
}
