package rke2

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
)

// A token is the servers' secret. The cluster's other secrets derive from it, and do not reveal it.
type token struct {
	server string
	// An adopted cluster has these two until its first rekey. Its agents' token is whatever it was built with, and its
	// identity comes from its CA, since clusters from one playbook may well share their tokens.
	agents, cluster string
}

func newToken() token {
	return token{server: token{server: rand.Text() + rand.Text()}.derive("server")}
}

func (t token) isZero() bool { return t.server == "" }

func (t token) isAdopted() bool { return t.cluster != "" }

func (t token) derive(purpose string) string {
	mac := hmac.New(sha256.New, []byte(t.server))
	mac.Write([]byte(purpose))
	return hex.EncodeToString(mac.Sum(nil))
}

// A token from a rekey ends in the cluster's identity, and so does the agents' token that goes with it. So nodes
// with either token, a colleague's older state and older backups are all still this cluster's.
var generatedToken = lazy.Regexp(`^[0-9a-f]{64}(?:-([0-9a-f]{64}))?$`)

// next returns a token that has nothing of this one but the identity.
func (t token) next() token { return token{server: newToken().server + "-" + t.identity()} }

// carried is the identity at the end of a token from a rekey, or "".
func (t token) carried() string {
	if parts := generatedToken().FindStringSubmatch(t.server); parts != nil && !t.isAdopted() {
		return parts[1]
	}
	return ""
}

func (t token) forAgents() string {
	return cmp.Or(t.agents, strings.TrimSuffix(t.derive("agent")+"-"+t.carried(), "-"))
}

func (t token) forNode(name string) string { return t.derive("node " + name) }

func (t token) identity() string { return cmp.Or(t.cluster, identityOf(t.forAgents())) }

// identityOf goes by the agents' token, since that is the one that every node holds.
func identityOf(agents string) string { return cmp.Or(token{server: agents}.carried(), digest(agents)) }

// storedToken is the form of an adopted cluster's token in the record. Any other is its text alone.
type storedToken struct {
	Server  string `json:"server_token"`
	Agents  string `json:"agent_token"`
	Cluster string `json:"identity"`
}

func (t token) MarshalJSON() ([]byte, error) {
	if !t.isAdopted() {
		return json.Marshal(t.server)
	}
	return json.Marshal(storedToken{t.server, t.agents, t.cluster})
}

func (t *token) UnmarshalJSON(text []byte) error {
	var stored storedToken
	err := json.Unmarshal(text, &stored.Server)
	if err != nil {
		if err = json.Unmarshal(text, &stored); stored.Agents == "" || stored.Cluster == "" {
			stored = storedToken{} // the record then holds no token
		}
	}
	*t = token{stored.Server, stored.Agents, stored.Cluster}
	return err
}
