package move

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

const subject = "Rancher's CA and URL"

// Prepare is the step that begins a move, and ends when every agent can do with the new certificate and the new URL.
type Prepare struct{ *Move }

// PrepareState says whether a move is to begin or to go on.
type PrepareState struct {
	standing
	record *record
	// begins is also set when a move that is under way gets another destination.
	begins   bool
	clusters []managedCluster
	// obstacle is why the agents could not follow.
	obstacle error
	pending  string
}

// Observe reads only the settings and the record, unless there is a move.
func (p Prepare) Observe(ctx context.Context) (seen PrepareState, err error) {
	if seen.standing, err = p.standing(ctx); err != nil || !seen.offer.Started {
		return seen, err
	}
	if seen.record, err = p.readRecord(ctx); err != nil || seen.record == nil && !p.changesCA(seen.standing) && !seen.changesURL() {
		return seen, err
	}
	if installed, err := rancher.IsInstalled(ctx, p.API); !installed {
		return seen, err
	}
	if seen.begins = seen.record == nil || seen.record.Destination != seen.destination(); !seen.begins {
		seen.pending, err = p.pending(ctx, p.stages(*seen.record))
		return seen, err
	}
	if seen.clusters, err = p.clusters(ctx); err != nil {
		return seen, err
	}
	seen.obstacle, err = p.findObstacle(ctx, seen)
	return seen, err
}

func (p Prepare) stages(r record) []stage {
	return slices.Concat(
		[]stage{
			// An agent that starts between a change of the CAs and its redeployment never connects. So none may be starting.
			{"waiting for the agents to be settled", step.New(&agents{Move: p.Move, record: r})},
			{"serving the new name beside the old", step.New(secondName{p.Move, r})},
			{"publishing the new CA beside the old", step.New(publish{Move: p.Move})},
		},
		p.restartStages(false),
		[]stage{
			{"setting the server URL", step.New(serverURL(p))},
			{"moving the agents", step.New(&agents{Move: p.Move, record: r})},
		})
}

// findObstacle refuses, before anything changes, a move that would cut a cluster off.
func (p Prepare) findObstacle(ctx context.Context, seen PrepareState) (obstacle, err error) {
	if p.changesCA(seen.standing) {
		if obstacle := rancher.CheckTrust(p.Server.Values, !p.goesPublic(seen.standing)); obstacle != nil {
			return obstacle, nil
		}
	}
	var obstacles []error
	for _, c := range seen.clusters {
		switch {
		case c.provisioned():
			obstacles = append(obstacles, fail.Hint(fmt.Errorf("the nodes of %s were provisioned by Rancher, and bootstrap cannot move their own agents", c),
				"To go on, and mend those nodes yourself: %s", c.leaveBehind()))
		case !c.connected() && !c.ours() && seen.record == nil:
			obstacles = append(obstacles, fail.Hint(fmt.Errorf("%s is not connected to Rancher, so its agent cannot be moved", c),
				"Bring it back, or delete it in Rancher. To go on, and import it again later: %s", c.leaveBehind()))
		}
	}
	if obstacles == nil && seen.record == nil {
		obstacles, err = p.findSilent(ctx, seen.clusters)
	}
	if err != nil || obstacles != nil || !slices.ContainsFunc(seen.clusters, managedCluster.connected) {
		return errors.Join(obstacles...), err
	}
	if !seen.changesURL() {
		// With rancher.url: keep, the configuration has not been held to this name.
		if host := hostOf(seen.url); p.Server.Balancer == nil && !p.Ingress.Source.WillCover(host) {
			obstacle = fail.Hint(fmt.Errorf("the agents connect to %s, which the new certificate does not cover", host),
				"Add it to the certificate's names, or set rancher.url to one of them.")
		}
		return obstacle, nil
	}
	// Where the cluster's network reaches neither URL, it says nothing about the agents'.
	if fault := p.knock(ctx, seen.url); fault != nil && p.knock(ctx, seen.offer.URL) == nil {
		return fail.Hint(fmt.Errorf("%s does not answer the cluster's own network as %s does: %s", seen.url, seen.offer.URL, fault.Error()),
			"Point the new name at the ingress first. An agent that is sent to a name which it cannot reach cannot be called back."), nil
	}
	return p.checkSideBySide(ctx, seen.standing)
}

// CheckNewRoot is findObstacle for a root CA that is still to be made.
func (m *Move) CheckNewRoot(ctx context.Context) (err error) {
	var seen PrepareState
	if seen.standing, err = m.standing(ctx); err != nil {
		return err
	}
	if seen.clusters, err = m.clusters(ctx); err != nil {
		return err
	}
	seen.identity = nil
	obstacle, err := Prepare{m}.findObstacle(ctx, seen)
	return cmp.Or(err, obstacle)
}

// findSilent tries the way by which the move will see that an agent has come over.
func (p Prepare) findSilent(ctx context.Context, clusters []managedCluster) (obstacles []error, _ error) {
	all, err := (&agents{Move: p.Move, record: record{Reimported: disconnected(clusters)}}).Observe(ctx)
	for _, one := range all {
		if one.silent {
			obstacles = append(obstacles, fail.Hint(fmt.Errorf("the agent of %s cannot be moved: %s", one, one.lack),
				"Check that the cluster opens in Rancher. To go on, and import it again later: %s", one.leaveBehind()))
		}
	}
	return obstacles, err
}

func disconnected(clusters []managedCluster) (ids []string) {
	for _, c := range clusters {
		if !c.connected() {
			ids = append(ids, c.Name)
		}
	}
	return ids
}

func (p Prepare) knock(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	parsed, err := url.Parse(address)
	if err != nil {
		return err
	}
	conn, err := p.Dial(ctx, "tcp", net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "443")))
	if err != nil {
		return err
	}
	return conn.Close()
}

// Diff asks once for the whole move. One that was cut off just goes on.
func (p Prepare) Diff(seen PrepareState) (diff step.Diff, _ error) {
	switch {
	case seen.begins:
		diff.Changes = []step.Change{p.proposal(seen)}
	case seen.pending != "":
		diff.Add(step.Update, subject, "go on with the move, by %s", seen.pending)
	}
	return diff, seen.obstacle
}

func (p Prepare) proposal(seen PrepareState) step.Change {
	change := step.Change{Action: step.Update, Subject: subject, Detail: "no cluster is imported",
		Confirm: "browsers, single sign-on and the kubeconfigs from Rancher must follow"}
	if seen.changesURL() {
		change.Fields = append(change.Fields, step.Field{Path: "server URL", From: seen.offer.URL, To: seen.url})
		change.Confirm += "; set rancher.url to keep the URL"
	}
	if p.changesCA(seen.standing) {
		to := namesOf(seen.wanted)
		if seen.identity == nil {
			to = "a new one"
		}
		change.Fields = append(change.Fields, step.Field{Path: "CA", From: namesOf(seen.offered()), To: to})
		change.Confirm = "restarts Rancher twice; " + change.Confirm
	}
	var names []string
	for _, c := range seen.clusters {
		if names = append(names, c.String()); !c.connected() {
			names[len(names)-1] += " (not connected)"
		}
	}
	if names != nil {
		change.Detail = "serve old and new side by side until the agents of these clusters have come over: " + strings.Join(names, ", ")
	}
	if p.BackUp != nil {
		change.Detail = "take a backup first; " + change.Detail
	}
	return change
}

func namesOf(cas []*x509.Certificate) string {
	names := make([]string, len(cas))
	for i, ca := range cas {
		names[i] = fmt.Sprintf("%s (%.11s)", ca.Subject.CommonName, certs.Fingerprint(ca))
	}
	return cmp.Or(strings.Join(names, ", "), "the public CAs")
}

// Apply takes the backup before it writes the record, so that a move which has begun always has one.
func (p Prepare) Apply(ctx context.Context, seen PrepareState) error {
	if seen.identity == nil {
		return certs.ErrNoAuthority
	}
	r := *cmp.Or(seen.record, &record{Version: recordVersion})
	if seen.record == nil {
		if r.Reimported = disconnected(seen.clusters); p.BackUp != nil {
			if err := p.BackUp(ctx); err != nil {
				return err
			}
		}
	}
	if seen.begins {
		r.Destination, r.ChangesURL = seen.destination(), r.ChangesURL || seen.changesURL()
		// A load balancer may go on showing a certificate from an old CA, for all that can be seen from here.
		r.DropsCAs = (r.DropsCAs || p.changesCA(seen.standing)) && p.Server.Balancer == nil
		if err := p.writeRecord(ctx, r, seen.record != nil); err != nil {
			return err
		}
	}
	return p.run(ctx, p.stages(r))
}
