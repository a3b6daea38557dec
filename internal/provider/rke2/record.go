package rke2

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

// A record has the second format from a rekey on. A program that reads only the first would derive other secrets from its token.
// An adopted cluster's has the third until then, since its token tells nothing of the agents' token or of the identity.
const recordFormat, rekeyedFormat, adoptedFormat = 1, 2, 3

// A record is the state file.
type record struct {
	Format int   `json:"format"`
	Token  token `json:"token"`
	// Version is the one that every node was last brought to. It is empty until the first build has finished.
	Version string `json:"version,omitempty"`
	// Upgrading is the version of an upgrade that has been agreed to and backed up for, until it has ended.
	Upgrading string `json:"upgrading,omitempty"`
	// Fixed holds the values of fixedKeys, for a restore.
	Fixed map[string]string `json:"fixed,omitempty"`
	Admin credentials       `json:"admin,omitzero"`
	// APINames is a copy of the servers' record, for a restore.
	APINames *provider.KeptNames `json:"api_names,omitempty"`
	// Nodes are added before they first start.
	Nodes []member `json:"nodes,omitempty"`
	// Passwords has, by name, those of nodes that joined under an earlier token, or before bootstrap came. The cluster remembers them.
	Passwords map[string]string `json:"node_passwords,omitempty"`
	// Rekey is set while one is under way.
	Rekey *rekeying `json:"rekey,omitempty"`
	// Adopted has the nodes by name, from `adopt` until the first `up` has ended.
	Adopted map[string]adoptedNode `json:"adopted,omitempty"`
}

func (r *record) format() int {
	switch {
	case r.Token.isAdopted():
		return adoptedFormat
	case r.Rekey != nil || r.Token.carried() != "":
		return rekeyedFormat
	}
	return recordFormat
}

// takeToken has the record go by a token, and keeps the passwords that the machines have from another.
func (r *record) takeToken(t token, reached machines) {
	if r.Token = t; t.carried() == "" && !t.isAdopted() {
		r.Passwords = nil
		return
	}
	for _, m := range reached {
		name, password := m.config.text("node-name"), m.password()
		if password != "" && password != cmp.Or(r.Passwords[name], t.forNode(name)) {
			kept := map[string]string{}
			maps.Copy(kept, r.Passwords) // the map may be another record's too
			kept[name], r.Passwords = password, kept
		}
	}
}

// credentials are in PEM.
type credentials struct {
	CA          string `json:"ca"`
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

func (c credentials) tls() rest.TLSClientConfig {
	return rest.TLSClientConfig{ServerName: engine.APIServerName, CAData: []byte(c.CA), CertData: []byte(c.Certificate), KeyData: []byte(c.Key)}
}

type member struct {
	Name            string   `json:"name"`
	Address         string   `json:"address"`
	InternalAddress string   `json:"internal_address"`
	Roles           []string `json:"roles"`
	// Joined is set once it has run. From then on a server without data is not let in again.
	Joined bool `json:"joined,omitempty"`
	// Renew is the serial number of a certificate that a rotation is to replace.
	Renew string `json:"renew,omitempty"`
	// Leaving is set before it is taken out of etcd.
	Leaving bool `json:"leaving,omitempty"`
}

func memberOf(node config.Node, joined bool) member {
	return member{Name: node.Name, Address: node.Address, InternalAddress: node.InternalAddress, Roles: slices.Sorted(slices.Values(node.Roles)), Joined: joined}
}

// sorted makes the order of the list no change.
func (r *record) sorted() *record {
	slices.SortFunc(r.Nodes, func(a, b member) int { return cmp.Compare(a.InternalAddress, b.InternalAddress) })
	return r
}

// member returns the node at a cluster address, or nil. The record may be nil.
func (r *record) member(address string) *member {
	if r != nil {
		if i := slices.IndexFunc(r.Nodes, func(m member) bool { return m.InternalAddress == address }); i >= 0 {
			return &r.Nodes[i]
		}
	}
	return nil
}

func (r *record) known() (nodes []config.Node) {
	for _, m := range r.Nodes {
		nodes = append(nodes, config.Node{Name: m.Name, Address: m.Address, InternalAddress: m.InternalAddress, Roles: m.Roles})
	}
	return nodes
}

func (r *record) text() []byte {
	r.Format = r.format()
	text, _ := json.MarshalIndent(r, "", "  ") // it holds only text, numbers and switches
	return append(text, '\n')
}

var errNewerFormat = fail.Hint(errors.New("a newer bootstrap has written the state of RKE2"), "Upgrade bootstrap.")

func parseRecord(text []byte) (*record, error) {
	r := &record{}
	// The parser's message could quote a key.
	switch err := json.Unmarshal(text, r); {
	case r.Format > r.format():
		return nil, errNewerFormat
	case err != nil:
		return nil, errors.New("it is not the JSON that bootstrap writes")
	case r.Format < 1 || r.Token.isZero():
		return nil, errors.New("it holds no format version or no token")
	}
	return r, nil
}
