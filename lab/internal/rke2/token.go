package rke2

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
)

const passwdFile = "cred/passwd"

// bootstrapToken is kubeadm's kind of token, which has no password to encrypt the datastore's record with.
var bootstrapToken = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)

// passwords are those of the supervisor's two users.
type passwords struct{ server, node string }

type tokenRequest struct {
	NewToken string `json:"newToken"`
}

func (s *server) readPasswords() (p passwords, err error) {
	content, err := os.ReadFile(s.path("server", passwdFile))
	if err != nil {
		return p, err
	}
	rows, err := csv.NewReader(bytes.NewReader(content)).ReadAll()
	for _, row := range rows {
		switch {
		case len(row) < 2:
			return p, fmt.Errorf("password file '%s' must have at least 2 columns (password, name), found %d", s.path("server", passwdFile), len(row))
		case row[1] == "server":
			p.server = row[0]
		case row[1] == "node":
			p.node = row[0]
		}
	}
	return p, err
}

// writePasswords leaves the file and its time alone unless a password differs.
func (s *server) writePasswords(p passwords) error {
	if current, err := s.readPasswords(); err != nil && !errors.Is(err, fs.ErrNotExist) || current == p {
		return err
	}
	var content bytes.Buffer
	err := csv.NewWriter(&content).WriteAll([][]string{{p.node, "node", "node", "rke2:agent"}, {p.server, "server", "server", "rke2:server"}})
	return errors.Join(err, write(s.path("server", passwdFile), content.Bytes()))
}

// writeUsers puts the settings' tokens over the datastore's. Nothing saves them there, so after
// a change of agent-token this start works, and the next one finds the file newer than the datastore.
func (s *server) writeUsers() error {
	agents := s.AgentToken
	if _, password, full := strings.Cut(agents, "::node:"); full && strings.HasPrefix(agents, "K10") {
		agents = password
	}
	return s.writePasswords(passwords{s.secret, cmp.Or(agents, s.secret)})
}

func (s *server) writeToken(file, user, password string) error {
	ca, err := os.ReadFile(s.tls("server-ca.crt"))
	if err != nil {
		return err
	}
	return write(s.path("server", file), fmt.Appendf(nil, "K10%s::%s:%s\n", hashOfCA(ca), user, password))
}

func (s *server) writeTokens() error {
	p, err := s.readPasswords()
	if err != nil {
		return err
	}
	path, agents := s.path("server/token"), s.path("server/agent-token")
	err = errors.Join(s.writeToken("token", "server", p.server), link(path, s.path("server/node-token")))
	if s.AgentToken == "" {
		return errors.Join(err, link(path, agents))
	}
	return errors.Join(err, os.RemoveAll(agents), s.writeToken("agent-token", "node", p.node))
}

func (n *node) tokenCommand(ctx context.Context, verb string, out io.Writer) error {
	switch verb {
	case "create", "delete", "generate", "list":
		return notPlayed("token " + verb)
	case "rotate":
	default:
		return noHelpTopic(verb)
	}
	_, _ = fmt.Fprintln(out, "\033[33mWARNING\033[0m: Recommended to keep a record of the old token. "+
		"If restoring from a snapshot, you must use the token associated with that snapshot.")
	if err := n.put(ctx, "/v1-rke2/token", tokenRequest{n.NewToken}); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, "Token rotated, restart rke2 nodes with new token")
	return err
}

// rotateToken changes the disk first and then the datastore. Every supervisor, this one too,
// goes on accepting only the old token until it restarts.
func (s *server) rotateToken(ctx context.Context, request tokenRequest) error {
	next, err := parseToken(cmp.Or(request.NewToken, hashOf([]byte(randomText(26)))[:32]))
	if err != nil || bootstrapToken.MatchString(request.NewToken) {
		return errors.New("failed to normalize server token; must be in format K10<CA-HASH>::<USERNAME>:<PASSWORD> or <PASSWORD>")
	}
	old, err := s.readPasswords()
	if err != nil {
		return err
	}
	p := passwords{next.password, old.node}
	if old.node == old.server && s.AgentToken == "" {
		p.node = p.server
	}
	if err := errors.Join(s.writePasswords(p), s.writeToken("token", "server", p.server)); err != nil {
		return err
	}
	if err := s.moveBootstrapData(ctx, old.server, p.server); err != nil {
		return err
	}
	s.secret = p.server
	return s.saveBootstrapData(ctx, nil)
}
