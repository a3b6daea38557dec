// Package access gives one person a credential for a cluster, and takes it back.
//
// A grant is a ServiceAccount, a token for it, and the bindings of its role. Every grant gets an account of a new
// name. RBAC goes by names, so a later grant can then give nothing to an earlier token, not even while the API server
// still has that token in its cache. The cluster holds the only record, and nothing holds the token.
package access

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	// marker names a label with the digest of the person's name, and an annotation with the record.
	marker        = kube.Domain + "access"
	recordVersion = 1
	// nodesSuffix ends the names of the role and the binding that let View read nodes.
	nodesSuffix = "-nodes"
	rightsHint  = "Managing access needs the rights of cluster-admin."
)

// A record is on every object of a grant, so that whichever is left of them can be found.
type record struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Role    Role   `json:"role"`
	Account string `json:"account"`
	// Expires is only on the account. It is a grant's last write, and no token is handed out before it.
	Expires time.Time `json:"expires,omitzero"`
}

func (r record) meta(name string) metav1.ObjectMeta {
	text, _ := json.Marshal(r) // it holds only text, a number and a time
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{marker: kube.Digest(r.Name)},
		Annotations: map[string]string{marker: string(text)}}
}

// The states of a grant.
const (
	Active  = "active"
	Expired = "expired"
	// Incomplete lacks an object, as after a grant or a revocation that was cut off.
	Incomplete = "incomplete"
	// Revoked is in no list, since nothing is left of such a grant.
	Revoked = "revoked"
)

// A Grant is one person's access, as the cluster has it.
type Grant struct {
	Name  string `json:"name"`
	Role  Role   `json:"role"`
	State string `json:"state"`
	// User is the name in the API server's audit log.
	User    string    `json:"user"`
	Granted time.Time `json:"granted"`
	Expires time.Time `json:"expires,omitzero"`

	// objects starts with the account, if that exists.
	objects []object
}

type object struct {
	metav1.ObjectMeta
	kind   string
	delete func(context.Context, string, metav1.DeleteOptions) error
}

func (o object) String() string {
	return kube.Ref{Kind: o.kind, Namespace: o.Namespace, Name: o.Name}.String()
}

func userName(namespace, account string) string {
	return "system:serviceaccount:" + namespace + ":" + account
}

// List returns every grant, by name and then by age.
func List(ctx context.Context, api *kube.Cluster) ([]Grant, error) { return find(ctx, api, marker) }

func selectorOf(name string) string { return marker + "=" + kube.Digest(name) }

func find(ctx context.Context, api *kube.Cluster, selector string) ([]Grant, error) {
	namespace, err := api.StateNamespace(ctx)
	if err != nil {
		return nil, err
	}
	objects, err := labelled(ctx, api, namespace, selector)
	if err != nil {
		return nil, kube.ClassifyOr(fmt.Errorf("listing the grants: %w", err), rightsHint)
	}
	byAccount := map[string]Grant{}
	for _, o := range objects {
		var r record
		err := json.Unmarshal([]byte(o.Annotations[marker]), &r)
		if r.Version > recordVersion {
			return nil, state.TooNew(o.String(), r.Version, recordVersion)
		}
		// Someone's copy of an object has our marks under another name.
		if err != nil || r.Version < 1 || o.Name != r.Account && o.Name != r.Account+nodesSuffix {
			step.Warnf(ctx, "%s has the label %s but belongs to no grant, and is left alone", o, marker)
			continue
		}
		grant, seen := byAccount[r.Account]
		if !seen {
			grant = Grant{Name: r.Name, Role: r.Role, User: userName(namespace, r.Account),
				Granted: o.CreationTimestamp.UTC(), Expires: r.Expires}
		}
		grant.objects = append(grant.objects, o)
		byAccount[r.Account] = grant
	}
	grants := slices.AppendSeq([]Grant{}, maps.Values(byAccount))
	for i := range grants {
		grants[i].State = grants[i].stateAt(time.Now())
	}
	slices.SortFunc(grants, func(a, b Grant) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), a.Granted.Compare(b.Granted), strings.Compare(a.User, b.User))
	})
	return grants, nil
}

func (g Grant) stateAt(now time.Time) string {
	whole := 2 // the account and its binding
	if g.Role == View {
		whole = 4
	}
	switch {
	case !g.Expires.IsZero() && now.After(g.Expires):
		return Expired
	case g.Expires.IsZero() || len(g.objects) < whole:
		return Incomplete
	}
	return Active
}

// labelled returns the objects in the order in which they are to be deleted. The account is first, since that alone
// ends the token if the run is then killed.
func labelled(ctx context.Context, api *kube.Cluster, namespace, selector string) (found []object, err error) {
	client, err := api.Clientset(ctx)
	if err != nil {
		return nil, err
	}
	ours, rbac := metav1.ListOptions{LabelSelector: selector}, client.RbacV1()
	accounts, err := client.CoreV1().ServiceAccounts(namespace).List(ctx, ours)
	if err != nil {
		return nil, err
	}
	for _, o := range accounts.Items {
		found = append(found, object{o.ObjectMeta, "ServiceAccount", client.CoreV1().ServiceAccounts(namespace).Delete})
	}
	bindings, err := rbac.ClusterRoleBindings().List(ctx, ours)
	if err != nil {
		return nil, err
	}
	for _, o := range bindings.Items {
		found = append(found, object{o.ObjectMeta, "ClusterRoleBinding", rbac.ClusterRoleBindings().Delete})
	}
	roles, err := rbac.ClusterRoles().List(ctx, ours)
	if err != nil {
		return nil, err
	}
	for _, o := range roles.Items {
		found = append(found, object{o.ObjectMeta, "ClusterRole", rbac.ClusterRoles().Delete})
	}
	return found, nil
}
