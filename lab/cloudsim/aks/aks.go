// Package aks stands in for Azure Kubernetes Service, with the parts of Resource Manager and Entra that go with it.
package aks

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

const (
	// Subscription is the only one.
	Subscription = "11111111-2222-3333-4444-555555555555"
	// Group is a resource group that it has from the start.
	Group = "platform"
	// PageSize is a guess: the specification leaves it to the service.
	PageSize = 50

	managementHost = "management.azure.com"
	clusterType    = "Microsoft.ContainerService/managedClusters"
)

type server struct {
	*cloudsim.Account
	routes *http.ServeMux
	// groups are by their name in lower case.
	groups map[string]*group
	grants map[string]grant
}

// StandIn is a cloudsim.StandIn.
func StandIn(_ testing.TB, a *cloudsim.Account) cloudsim.Dialect {
	s := &server{Account: a, routes: http.NewServeMux(), grants: map[string]grant{}, groups: map[string]*group{Group: {Name: Group, Location: "francecentral"}}}
	const (
		root    = "/subscriptions/" + Subscription
		inGroup = root + "/resourcegroups/{group}"
		cluster = inGroup + "/providers/microsoft.containerservice/managedclusters/{name}"
		pool    = cluster + "/agentpools/{pool}"
	)
	for pattern, handler := range map[string]handler{
		"GET " + root + "/providers/microsoft.containerservice/locations/{location}/kubernetesversions": versions,
		"GET " + root + "/providers/microsoft.containerservice/managedclusters":                         s.listClusters,

		"PUT " + inGroup:                s.putGroup,
		"GET " + inGroup:                s.onGroup(s.getGroup),
		"DELETE " + inGroup:             s.onGroup(s.deleteGroup),
		"GET " + inGroup + "/resources": s.onGroup(s.listResources),

		"PUT " + cluster:    s.onGroup(s.putCluster),
		"GET " + cluster:    s.onCluster(getCluster),
		"PATCH " + cluster:  s.onCluster(retag),
		"DELETE " + cluster: s.onCluster(deleteCluster),

		"POST " + cluster + "/listclusteradmincredential": s.onCluster(adminCredential),
		"POST " + cluster + "/listclusterusercredential":  s.onCluster(userCredential),

		"PUT " + pool:    s.onCluster(putPool),
		"GET " + pool:    s.onCluster(getPool),
		"DELETE " + pool: s.onCluster(deletePool),
	} {
		s.routes.Handle(pattern, handler)
	}
	return cloudsim.Dialect{
		Hosts: []string{managementHost, loginHost},
		// AZURE_TOKEN_CREDENTIALS cuts the chain down to these variables: no metadata address, and no az.
		Env: []string{"AZURE_TOKEN_CREDENTIALS=EnvironmentCredential", "AZURE_TENANT_ID=" + tenant, "AZURE_CLIENT_ID=" + client, "AZURE_CLIENT_SECRET=" + secret,
			"AZURE_SUBSCRIPTION_ID=" + Subscription, "AZURE_AUTHORITY_HOST=", "AZURE_REGIONAL_AUTHORITY_NAME=", "MSAL_FORCE_REGION="},
		WrongEnv: []string{"AZURE_CLIENT_SECRET=not-the-secret-of-this-client"},
		Secrets:  []string{secret},
		Handler:  s,
		Throttle: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "0")
			refuse(http.StatusTooManyRequests, "Throttled", "The request was throttled.").write(w)
		},
		Accepts: func(c *cloudsim.Cluster, token string) bool {
			return settingsOf(c).entraOnly() && s.allows(token, clusterScope)
		},
	}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Host == loginHost:
		s.login(r).write(w)
	case !s.allows(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), managementScope):
		refuse(http.StatusUnauthorized, "InvalidAuthenticationToken", "The access token is invalid.").write(w)
	case r.URL.Query().Get("api-version") == "":
		refuse(http.StatusBadRequest, "MissingApiVersionParameter", "The api-version query parameter is required for all requests.").write(w)
	case !strings.HasPrefix(r.URL.Path, "/subscriptions/"+Subscription+"/"):
		refuse(http.StatusNotFound, "SubscriptionNotFound", "The subscription could not be found.").write(w)
	default:
		// Resource Manager ignores case. Unlike it, this does not keep the case of a new name.
		r.URL.Path, r.URL.RawPath = strings.ToLower(r.URL.Path), ""
		s.routes.ServeHTTP(w, r)
	}
}

type answer struct {
	status int
	body   any
}

type handler func(*http.Request) *answer

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h(r).write(w) }

func (a *answer) write(w http.ResponseWriter) {
	if a.status == http.StatusAccepted {
		w.Header().Set("Location", "https://"+managementHost+"/subscriptions/"+Subscription+"/operationresults/0")
	}
	if a.body == nil {
		w.WriteHeader(a.status)
		return
	}
	cloudsim.Reply(w, a.status, a.body)
}

func ok(body any) *answer { return &answer{http.StatusOK, body} }

type problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func refuse(status int, code, format string, args ...any) *answer {
	return &answer{status, map[string]problem{"error": {code, fmt.Sprintf(format, args...)}}}
}

func invalid(format string, args ...any) *answer {
	return &answer{http.StatusBadRequest, problem{"InvalidParameter", fmt.Sprintf(format, args...)}}
}

func page[T any](r *http.Request, items []T) *answer {
	query := r.URL.Query()
	offset, _ := strconv.Atoi(query.Get("$skiptoken"))
	some, more := cloudsim.Page(items, offset, PageSize)
	next := ""
	if more {
		query.Set("$skiptoken", strconv.Itoa(offset+PageSize))
		next = "https://" + managementHost + r.URL.Path + "?" + query.Encode()
	}
	return ok(struct {
		Value []T    `json:"value"`
		Next  string `json:"nextLink,omitempty"`
	}{some, next})
}

// precondition checks a write's headers. eTag is "" for what does not exist.
func precondition(r *http.Request, eTag string) *answer {
	match, none := r.Header.Get("If-Match"), r.Header.Get("If-None-Match")
	switch {
	case none != "" && (none != "*" || match != ""):
		return invalid("If-None-Match can only be *, and not with If-Match")
	case none == "*" && eTag != "", match != "" && (eTag == "" || match != "*" && match != eTag):
		return refuse(http.StatusPreconditionFailed, "PreconditionFailed", "The resource's eTag does not fit the request's.")
	}
	return nil
}

func busy(c *cloudsim.Cluster) *answer {
	if !c.Busy() {
		return nil
	}
	return &answer{http.StatusConflict, problem{"OperationNotAllowed", "Operation is not allowed: Another operation is in progress"}}
}

func stateName(state cloudsim.State) string {
	return []string{"Creating", "Succeeded", "Updating", "Deleting", "Failed"}[state]
}
