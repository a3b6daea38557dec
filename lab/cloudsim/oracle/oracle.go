// Package oracle stands in for Oracle's Kubernetes Engine API 20180222, and for the lists of availability domains and
// shapes, as the generated SDK and Oracle's documentation describe them. A field that it does not know is refused.
package oracle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

// What the tenancy has. Reader may read all of it, and change nothing.
const (
	Tenancy            = "ocid1.tenancy.oc1..standin"
	Compartment        = "ocid1.compartment.oc1..team"
	User               = "ocid1.user.oc1..admin"
	Reader             = "ocid1.user.oc1..reader"
	VCN                = "ocid1.vcn.oc1.standin.main"
	APISubnet          = "ocid1.subnet.oc1.standin.api"
	NodeSubnet         = "ocid1.subnet.oc1.standin.nodes"
	PodSubnet          = "ocid1.subnet.oc1.standin.pods"
	LoadBalancerSubnet = "ocid1.subnet.oc1.standin.balancers"
	SecurityGroup      = "ocid1.networksecuritygroup.oc1.standin.main"
)

// NetworkKeys are the settings under the key oracle that every cluster needs, for a YAML mapping in braces.
const NetworkKeys = "vcn: " + VCN + ", api_subnet: " + APISubnet + ", node_subnet: " + NodeSubnet

type server struct {
	*cloudsim.Account
	works []*work
	// goneClusters and gonePools are those whose deletion has begun. Once it has ended, they are still listed.
	goneClusters []*cloudsim.Cluster
	gonePools    map[*cloudsim.Cluster][]*cloudsim.Pool
	// tokens has the work request that each opc-retry-token has started.
	tokens map[string]*work
}

type object = map[string]any

// A refusal is one of the errors that all of Oracle's services share.
type refusal struct {
	status        int
	code, message string
}

// A handler writes its answer, or returns a refusal.
type handler func(w http.ResponseWriter, r *http.Request) *refusal

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if refused := h(w, r); refused != nil {
		cloudsim.Reply(w, refused.status, object{"code": refused.code, "message": refused.message})
	}
}

// StandIn is a cloudsim.StandIn. A cluster's Location is its region, and a pool's Type is its shape.
func StandIn(_ testing.TB, a *cloudsim.Account) cloudsim.Dialect {
	s := &server{Account: a, gonePools: map[*cloudsim.Cluster][]*cloudsim.Pool{}, tokens: map[string]*work{}}
	engine, identity, compute := http.NewServeMux(), http.NewServeMux(), http.NewServeMux()
	for route, h := range map[string]handler{
		"GET /clusterOptions/{id}":                         clusterOptions,
		"GET /nodePoolOptions/{id}":                        poolOptions,
		"GET /clusters":                                    s.listClusters,
		"POST /clusters":                                   s.once(s.createCluster),
		"GET /clusters/{id}":                               s.onCluster(s.getCluster),
		"PUT /clusters/{id}":                               s.onCluster(s.updateCluster),
		"DELETE /clusters/{id}":                            s.onCluster(s.deleteCluster),
		"POST /clusters/{id}/actions/updateEndpointConfig": s.onCluster(s.updateEndpoint),
		"POST /clusters/{id}/kubeconfig/content":           s.onCluster(kubeconfig),
		"GET /nodePools":                                   s.listPools,
		"POST /nodePools":                                  s.once(s.createPool),
		"GET /nodePools/{id}":                              s.onPool(s.getPool),
		"PUT /nodePools/{id}":                              s.onPool(s.updatePool),
		"DELETE /nodePools/{id}":                           s.onPool(s.deletePool),
		"DELETE /nodePools/{id}/node/{node}":               s.onPool(s.deleteNode),
		"GET /workRequests":                                s.listWorks,
		"GET /workRequests/{id}":                           s.onWork(getWork),
		"GET /workRequests/{id}/errors":                    s.onWork(listWorkErrors),
	} {
		engine.Handle(strings.Replace(route, " ", " /20180222", 1), h)
	}
	identity.Handle("GET /20160918/availabilityDomains", handler(listDomains))
	compute.Handle("GET /20160918/shapes", handler(listShapes))
	services := map[string]*http.ServeMux{"containerengine": engine, "identity": identity, "iaas": compute}
	key, revoked := KeyPEM(), pemOf(revokedKey())
	return cloudsim.Dialect{
		Hosts:    []string{"containerengine.*.oci.oraclecloud.com", "identity.*.oci.oraclecloud.com", "iaas.*.oraclecloud.com"},
		Env:      []string{"OCI_CLI_TENANCY=" + Tenancy, "OCI_CLI_USER=" + User, "OCI_CLI_FINGERPRINT=" + Fingerprint(), "OCI_CLI_KEY_CONTENT=" + key},
		WrongEnv: []string{"OCI_CLI_KEY_CONTENT=" + revoked},
		Secrets:  []string{strings.Split(key, "\n")[10], strings.Split(revoked, "\n")[10], SessionToken},
		Handler: handler(func(w http.ResponseWriter, r *http.Request) *refusal {
			user := signer(r, cloudsim.Body(r), clockSkew)
			switch compartment := r.URL.Query().Get("compartmentId"); {
			case user == "" || domainsOf(r) == nil:
				return &refusal{http.StatusUnauthorized, "NotAuthenticated", "The required information to complete authentication was not provided or was incorrect."}
			case user == Reader && r.Method != http.MethodGet, compartment != "" && !isCompartment(compartment):
				return notFound()
			}
			services[strings.Split(r.Host, ".")[0]].ServeHTTP(w, r)
			return nil
		}),
		Accepts:  s.accepts,
		Machines: machines,
		Throttle: handler(func(http.ResponseWriter, *http.Request) *refusal {
			return &refusal{http.StatusTooManyRequests, "TooManyRequests", "User-rate limit exceeded."}
		}).ServeHTTP,
	}
}

func region(r *http.Request) string { return strings.Split(r.Host, ".")[1] }

func isCompartment(id string) bool { return id == Tenancy || id == Compartment }

func ocid(kind string, id int) string { return fmt.Sprintf("ocid1.%s.oc1.standin.aaaa%d", kind, id) }

// notFound is also the answer to what the caller may not do.
func notFound() *refusal {
	return &refusal{http.StatusNotFound, "NotAuthorizedOrNotFound", "Authorization failed or requested resource not found."}
}

func incorrectState(what string) *refusal {
	return &refusal{http.StatusConflict, "IncorrectState", "The " + what + " is being modified."}
}

// invalidUnless refuses a parameter that does not meet its condition.
func invalidUnless(fine bool, fault string) *refusal {
	if fine {
		return nil
	}
	return &refusal{http.StatusBadRequest, "InvalidParameter", "Invalid " + fault}
}

// existing refuses a body that names anything but the known.
func existing(ids []string, known ...string) *refusal {
	if slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(known, id) }) {
		return &refusal{http.StatusBadRequest, "RelatedResourceNotAuthorizedOrNotFound", "A resource in the request was not found."}
	}
	return nil
}

func subnetsExist(ids ...string) *refusal {
	return existing(ids, APISubnet, NodeSubnet, PodSubnet, LoadBalancerSubnet)
}

func checkTags(tags map[string]string) *refusal {
	keys := map[string]bool{}
	for key, value := range tags {
		if key == "" || len(key) > 100 || strings.ContainsAny(key, ". ") || len([]rune(value)) > 256 {
			return invalidUnless(false, "tags")
		}
		keys[strings.ToLower(key)] = true
	}
	return invalidUnless(len(tags) <= 10 && len(keys) == len(tags), "tags")
}

func decode(r *http.Request, into any) *refusal {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return &refusal{http.StatusBadRequest, "CannotParseRequest", err.Error()}
	}
	return nil
}

func ok(w http.ResponseWriter, body any) *refusal {
	cloudsim.Reply(w, http.StatusOK, body)
	return nil
}

// replyPage answers a list, which always needs a compartment. No size of page is promised, so these are short.
func replyPage(w http.ResponseWriter, r *http.Request, all []object) *refusal {
	const size = 4
	if r.FormValue("compartmentId") == "" {
		return &refusal{http.StatusBadRequest, "MissingParameter", "Missing compartmentId"}
	}
	offset, err := strconv.Atoi(strings.TrimPrefix(cmp.Or(r.FormValue("page"), "0"), "at+/="))
	if err != nil {
		return invalidUnless(false, "page")
	}
	page, more := cloudsim.Page(all, offset, size)
	if more {
		w.Header().Set("opc-next-page", "at+/="+strconv.Itoa(offset+size))
	}
	return ok(w, append([]object{}, page...))
}
