package rke2

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// RKE2 keeps its keys in one record of its datastore, under the token. Each of its commands replaces that whole record
// with what one server has on its disk, and the other servers take it up when they start. So every command here is
// followed by a restart of all servers, before the next one.

// stagedCAs is where the new CAs wait on a server. A wipe removes it with the rest.
const stagedCAs = dataDir + "/server/bootstrap-rekey"

// A rekeying is what the record holds of a rekey that is under way.
type rekeying struct {
	Token token `json:"token"`
	// Files are the new CAs and the service-account key, by their paths under server/tls. They go once the nodes have them.
	Files map[string]string `json:"files,omitempty"`
	// Stages counts those of SwitchKeys that have been seen to end.
	Stages int `json:"stages,omitempty"`
	// SecretsKey names the key for Secrets that is to be replaced.
	SecretsKey string `json:"secrets_key,omitempty"`
}

// dropRekey is for the record in a backup from the middle of a rekey. Its first stage has put the snapshot under the new token.
func (r *record) dropRekey() {
	if r.Rekey != nil && r.Rekey.Stages > 0 {
		r.Token = r.Rekey.Token
	}
	r.Rekey = nil
}

// NewKeys implements engine.Rekeyer.
func (d driver) NewKeys(ctx context.Context) error {
	stored, all, err := d.loadWithMachines(ctx)
	if err != nil {
		return err
	}
	if all.token() != stored.Token {
		return engine.ErrRekeying // only the folder that began it knows which token the datastore is under
	}
	files, err := newAuthorities(time.Now())
	if err != nil {
		return err
	}
	stored.Rekey = &rekeying{Token: stored.Token.next(), Files: files}
	next := *stored
	next.takeToken(stored.Rekey.Token, all)
	stored.Passwords = next.Passwords
	return d.save(stored)
}

func (d driver) loadWithMachines(ctx context.Context) (*record, machines, error) {
	stored, err := d.loadBuilt()
	if err != nil {
		return nil, nil, err
	}
	all, err := d.inspectAll(ctx, stored)
	return stored, all, err
}

// A keySwitch is SwitchKeys at work.
type keySwitch struct {
	*record
	all machines
}

// SwitchKeys implements engine.Rekeyer. The token goes first, since whoever has it can fetch the CAs' keys.
func (d driver) SwitchKeys(ctx context.Context) error {
	stored, all, err := d.loadWithMachines(ctx)
	if err != nil {
		return err
	}
	if stored.Rekey == nil {
		return d.State.Damaged(StateFile, errors.New("it lacks the new keys of the rekey that has begun"))
	}
	s := keySwitch{stored, all}
	stages := []func(context.Context) error{s.storeToken, s.restartWithToken, s.storeCAs, s.restartWithCAs, s.restartAgents}
	for stored.Rekey.Stages < len(stages) {
		if err := stages[stored.Rekey.Stages](ctx); err != nil {
			return err
		}
		stored.Rekey.Stages++
		if err := d.save(stored); err != nil {
			return err
		}
	}
	return nil
}

// commander is the server that is given a command.
func (all machines) commander() (*machine, error) {
	if healthy := all.servers().where((*machine).healthy); len(healthy) > 0 {
		return healthy[0], nil
	}
	return nil, fail.Hint(errors.New("no server is healthy"), "Start rke2-server on them, and run this again.")
}

// storeToken sends what `rke2 token rotate` sends, which takes the new token only as an argument.
func (s keySwitch) storeToken(ctx context.Context) error {
	m, err := s.all.commander()
	if err != nil {
		return err
	}
	roots, err := certs.Parse([]byte(s.Admin.CA))
	if err != nil {
		return err
	}
	passwords := map[string]string{"server": csvField(s.Token.server), "agents": s.Rekey.Token.forAgents()}
	if _, err := runLocked(ctx, m.Node, script("rekey", "set_passwords"), passwords); err != nil {
		return fmt.Errorf("setting the agents' token on %s: %w", m.Name, err)
	}
	body, _ := json.Marshal(struct {
		NewToken token `json:"newToken"`
	}{s.Rekey.Token}) // text always encodes
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, "https://127.0.0.1:"+supervisorPort+"/v1-rke2/token", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.SetBasicAuth("server", s.Token.server)
	response, err := m.Send(request, &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: certs.Pool(roots...)})
	if err != nil {
		return fmt.Errorf("rotating the token on %s: %w", m.Name, err)
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return s.Token.unitError(ctx, m, unitOf(m.Node), "has answered the new token with "+response.Status, "rekey")
	}
	return nil
}

// csvField is for an adopted cluster's token, which may hold a comma or a quote.
func csvField(text string) string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{{text}}) // a Builder cannot fail
	return strings.TrimSuffix(line.String(), "\n")
}

// restartWithToken needs no care for the quorum: etcd and the API server run on while RKE2 restarts.
func (s keySwitch) restartWithToken(ctx context.Context) error {
	for _, m := range s.all.servers() {
		step.Status(ctx, "restarting %s with the new token", m.Name)
		// A start with the old token, as after a reboot, leaves a passwd that RKE2 would refuse as newer than the datastore's.
		if err := s.restart(ctx, m, "", `systemctl stop "$unit.service"`, `rm -f "$data/server/cred/passwd"`); err != nil {
			return err
		}
	}
	return nil
}

func (s keySwitch) storeCAs(ctx context.Context) error {
	m, err := s.all.commander()
	if err != nil {
		return err
	}
	for name, text := range s.Rekey.Files {
		upload := ssh.Upload{Path: stagedCAs + "/tls/" + name, Mode: 0o600, Root: true, Content: strings.NewReader(text)}
		if err := m.SSH.Upload(ctx, upload); err != nil {
			return err
		}
	}
	if _, err := runLocked(ctx, m.Node, script("rekey", "store_cas"), map[string]string{"folder": stagedCAs}); err != nil {
		return fmt.Errorf("storing the new CAs through %s: %w", m.Name, err)
	}
	// Each server will read them from its own member, so none may be behind.
	return parallel.EachDo(ctx, s.all.servers(), func(ctx context.Context, m *machine) error {
		return kube.Retry(ctx, step.DefaultTimeout, func() error { return fail.Transient(etcdHealth(ctx, m.Node)) })
	})
}

// restartWithCAs takes all servers together, since etcd's members trust only those with the same CA. All stop before
// any starts: one that has lost its quorum would hand the old CAs on its disk to the others.
func (s keySwitch) restartWithCAs(ctx context.Context) error {
	servers, ca := s.all.servers(), s.Rekey.Files["server-ca.crt"]
	step.Status(ctx, "stopping RKE2 on the servers")
	err := parallel.EachDo(ctx, servers, func(ctx context.Context, m *machine) error {
		_, err := runLocked(ctx, m.Node, script("change", "rotate"), nil)
		return err
	})
	if err != nil {
		return err
	}
	step.Status(ctx, "starting the servers with the new CAs")
	if err := parallel.EachDo(ctx, servers, func(ctx context.Context, m *machine) error { return s.restart(ctx, m, "") }); err != nil {
		return err
	}
	for _, m := range servers {
		if strings.TrimSpace(m.admin().CA) != strings.TrimSpace(ca) {
			return s.Token.unitError(ctx, m, unitOf(m.Node), "has started without the new CAs", "rekey")
		}
		if err := engine.AwaitAPIOn(ctx, m.Node, m.admin().tls()); err != nil {
			return err
		}
	}
	return nil
}

// restartAgents also gives the servers' files the new CA's hash, which matters only for joining.
func (s keySwitch) restartAgents(ctx context.Context) error {
	m, err := s.all.commander()
	if err != nil {
		return err
	}
	hash := m.seen.Get("ca-hash")
	if len(s.all.agents()) > 0 {
		step.Status(ctx, "restarting the agents")
	}
	err = parallel.EachDo(ctx, s.all, func(ctx context.Context, m *machine) error {
		if !m.isServer() {
			return s.restart(ctx, m, hash)
		}
		_, err := s.workOn(m, hash).do(ctx, m)
		return err
	})
	if err == nil {
		s.Token, s.Admin, s.Rekey.Files = s.Rekey.Token, m.admin(), nil
	}
	return err
}

func (s keySwitch) workOn(m *machine, caHash string) work {
	config := maps.Clone(m.config).withTokens(m, s.Rekey.Token, caHash)
	return work{write: []file{{configFile, configText(config, s.Rekey.Token), 0o600}}}
}

// restart gives a node the new tokens, and waits for RKE2 there. first are lines of change.sh.
func (s keySwitch) restart(ctx context.Context, m *machine, caHash string, first ...string) error {
	seen, err := s.workOn(m, caHash).do(ctx, m, append(first, "restart")...)
	if err != nil {
		return err
	}
	if err := s.Rekey.Token.awaitStart(ctx, m, seen.Get("before"), "rekey"); err != nil {
		return err
	}
	return m.refresh(ctx)
}

// KeysReplaced implements engine.Rekeyer.
func (driver) KeysReplaced(context.Context) (keys, keepsSecretsKey string, _ error) {
	return "all five CAs, every certificate, the service-account key and both join tokens", "", nil
}

// RekeyedIn implements engine.Rekeyer.
func (driver) RekeyedIn(_ context.Context, stateText []byte) time.Time {
	if r, _ := parseRecord(stateText); r != nil && r.Token.carried() != "" {
		if ca := engine.ParseCertificate([]byte(r.Admin.CA)); ca != nil {
			return ca.NotBefore
		}
	}
	return time.Time{}
}
