package rke2

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

// A token is the servers' secret. The cluster's other secrets derive from it, and do not reveal it.
type token string

func newToken() token { return token(rand.Text() + rand.Text()).derive("server") }

func (t token) derive(purpose string) token {
	mac := hmac.New(sha256.New, []byte(t))
	mac.Write([]byte(purpose))
	return token(hex.EncodeToString(mac.Sum(nil)))
}

// A token from a rekey ends in the cluster's identity, and so does the agents' token that goes with it. So nodes
// with either token, a colleague's older state and older backups are all still this cluster's.
var rekeyedToken = regexp.MustCompile(`^[0-9a-f]{64}-([0-9a-f]{64})$`)

// next returns a token that has nothing of this one but the identity.
func (t token) next() token { return newToken() + "-" + token(t.identity()) }

// carried is the identity at the end of a token from a rekey, or "".
func (t token) carried() string {
	if parts := rekeyedToken.FindStringSubmatch(string(t)); parts != nil {
		return parts[1]
	}
	return ""
}

func (t token) forAgents() string {
	return strings.TrimSuffix(string(t.derive("agent"))+"-"+t.carried(), "-")
}

func (t token) forNode(name string) string { return string(t.derive("node " + name)) }

func (t token) identity() string { return identityOf(t.forAgents()) }

// identityOf goes by the agents' token, since that is the one that every node holds.
func identityOf(agents string) string { return cmp.Or(token(agents).carried(), digest(agents)) }
