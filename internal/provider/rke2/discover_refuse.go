package rke2

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// refuseMembers wants one whole, healthy cluster on one release.
func (s *survey) refuseMembers() error {
	first := s.machines[0]
	if i := slices.IndexFunc(s.machines, func(m *machine) bool { return m.isServer() && m.in(s.nodes) != nil }); i >= 0 {
		first = s.machines[i]
	}
	if !slices.ContainsFunc(s.machines, func(m *machine) bool { return !m.hasInputsScript() }) {
		return fail.Hint(errors.New("bootstrap manages this cluster already"), "With its bootstrap.yaml or its flags, run `bootstrap state pull`.")
	}
	var errs []error
	refuse := func(hint, format string, args ...any) {
		errs = append(errs, fail.Hint(fmt.Errorf(format, args...), "%s", hint))
	}
	for i, m := range s.machines {
		switch node := m.in(s.nodes); {
		case m.identity() != first.identity():
			refuse("List the nodes of one cluster.", "%s and %s belong to different clusters", first.Address, m.Address)
		case node == nil:
			refuse("Take it off the list, or restart RKE2 there so that it registers again.", "the cluster has no Node %s, which %s runs as", m.Name, m.Address)
		case slices.Contains(s.machines[:i].names(), m.Name):
			refuse("List each node once.", "%s is listed twice, also as %s", m.Name, m.Address)
		case m.isServer() && !m.hasEtcdData():
			refuse("Backups, restores and the quorum rules need etcd on every server. Reach the cluster with kube_config instead.",
				"the server %s has no etcd: it has disable-etcd, or an external datastore", m.Name)
		case m.etcdFault != nil:
			refuse("Repair it first.", "etcd on %s is not healthy: %v", m.Name, m.etcdFault)
		case !kube.NodeReady(*node):
			refuse("Repair it first.", "the Node %s is not Ready", m.Name)
		case m.version() != first.version() && m.version() != "" && first.version() != "":
			refuse("Finish that upgrade first.", "%s has RKE2 %s, and %s has %s", first.Name, first.version(), m.Name, m.version())
		}
	}
	if version, err := config.ParseVersion(first.version()); err == nil {
		if _, err := releaseOf(version); err != nil {
			refuse("Upgrade the cluster by the means that built it, and run this again.", "the cluster runs RKE2 %s, and %s", first.version(), err.Error())
		}
	}
	return errors.Join(errs...)
}

// carriedVariables may stay in the unit's environment, because the config.yaml that bootstrap writes overrides them.
var carriedVariables = []string{"RKE2_TOKEN", "RKE2_AGENT_TOKEN", "RKE2_NODE_NAME", "RKE2_SELINUX"}

// refuseInstallation stops at an RKE2 that someone else would go on changing, or that an upgrade would change unseen.
func (m *machine) refuseInstallation() error {
	unit, program := unitOf(m.Node), m.seen.Get("program")
	restart := "run `systemctl daemon-reload`, and restart " + unit + "."
	refuse := func(hint, format string, args ...any) error {
		return fail.Hint(fmt.Errorf("on %s, "+format, append([]any{m.Name}, args...)...), "%s", hint)
	}
	command := strings.Fields(m.seen.Get("command"))
	switch {
	case m.seen.Has("system-agent"):
		return refuse("Go on managing it in that Rancher.", "rancher-system-agent runs, so a Rancher has provisioned this cluster and rewrites its files")
	case m.seen.Has("rpm"):
		return refuse("Move each node to the tarball first, as docs/adopt.md describes.", "RKE2 is the package rke2-common, and bootstrap installs and upgrades the tarball")
	case m.seen.Has("needs-reload"):
		return refuse("Run `systemctl daemon-reload` there, which restarts nothing.", "systemd has not read a change that may concern the unit %s", unit)
	case len(command) == 0 || command[0] != program || m.seen.Get("unit-file") != m.seen.Get("usual-unit-file") || m.seen.Has("missing") || m.version() == "":
		return refuse("Install the same release with the install script under /usr/local or /opt/rke2, remove the other unit, "+restart,
			"RKE2 is not installed as %s with %s", program, m.seen.Get("usual-unit-file"))
	case len(command) != 2:
		return refuse("Move them to "+configFile+", "+restart, "the unit %s gives RKE2 flags on its command line", unit)
	case m.seen.Has("edited-unit"):
		return refuse("Move those lines to a drop-in with `systemctl edit "+unit+"`, "+restart,
			"%s sets variables itself, and an upgrade replaces that file", m.seen.Get("unit-file"))
	case m.seen.Has("unused-proxy-file"):
		return refuse("Rename it.", "RKE2 does not read %s, and under bootstrap it would", proxyFile)
	}
	var errs []error
	for _, line := range m.seen["variable"] {
		name, place, _ := strings.Cut(line, " ")
		// A server's RKE2_URL would come back in a restore, when its config.yaml must name no server.
		if strings.HasPrefix(name, "RKE2_") && !slices.Contains(carriedVariables, name) && (name != "RKE2_URL" || m.isServer()) {
			errs = append(errs, refuse("Move that setting to "+configFile+", "+restart, "%s sets %s, which no plan would show and no new node would get", place, name))
		}
	}
	return errors.Join(errs...)
}

// acceptedToken reads a server's file of passwords, which has both tokens wherever they were given or generated.
func (m *machine) acceptedToken() (t token) {
	reader := csv.NewReader(strings.NewReader(string(m.decoded("passwords"))))
	reader.FieldsPerRecord = -1
	rows, _ := reader.ReadAll() // without a token, the cluster is refused
	for _, row := range rows {
		switch {
		case len(row) < 2:
		case row[1] == "server":
			t.server = row[0]
		case row[1] == "node":
			t.agents = row[0]
		}
	}
	t.cluster = m.identity()
	return t
}

// token is the one that all servers accept, and would accept after a restart.
func (s *survey) token() (token, error) {
	servers := s.machines.servers()
	accepted := servers[0].acceptedToken()
	for _, m := range servers {
		own := m.acceptedToken()
		read, _ := readFlags(m.settingFiles()) // readNode reports the error
		given := read.document()
		differs := func(key, password string) bool {
			return given.text(key) != "" && given.text(key+"-file") == "" && given.password(key) != password
		}
		written := document{keyToken: own.server, keyAgentToken: own.agents}
		switch {
		case own.server == "" || own.agents == "":
			return token{}, fail.Hint(fmt.Errorf("%s/server/cred/passwd on %s does not hold the tokens", dataDir, m.Name), "Restart rke2-server there, which writes it again.")
		case own != accepted || differs(keyToken, own.server) || differs(keyAgentToken, own.agents):
			return token{}, fail.Hint(fmt.Errorf("the tokens on %s are not the same in its settings, in %s/server/cred/passwd and on the other servers", m.Name, dataDir),
				"Finish the rotation: put the new token into the settings of every node, and restart RKE2 on the servers.")
		case written.password(keyToken) != own.server || written.password(keyAgentToken) != own.agents:
			return token{}, fail.Hint(fmt.Errorf("a password on %s is itself a token of the long form, K10HASH::USER:PASSWORD", m.Name),
				"Give the cluster plain tokens, as RKE2's documentation describes for `rke2 token rotate`.")
		}
	}
	return accepted, nil
}
