package engine

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

const (
	etcdTimeout = 5 * time.Second
	// ElectionTime is how long etcd may refuse a change of members after it has lost its leader.
	ElectionTime = time.Minute
)

// An EtcdMember is one etcd node's own account of itself.
type EtcdMember struct {
	Node    string `json:"node"`
	Healthy bool   `json:"healthy"`
	Problem string `json:"problem,omitempty"`
	// Joining is set for a node that a run began to add and that has no vote yet. It is not Healthy.
	Joining bool `json:"joining,omitempty"`
	// Snapshot is when the newest recurring snapshot on that node was written.
	Snapshot time.Time `json:"newest_snapshot,omitzero"`
}

// EtcdHealth returns nil if the member that answers a node at this URL is part of a quorum. Credentials are nil for HTTP.
func EtcdHealth(ctx context.Context, node host.Node, url string, credentials *tls.Config) error {
	if err := node.SSH.Connect(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	response, err := node.Get(ctx, url, credentials)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	var answer struct{ Health, Reason string }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Health != "true" {
		return fmt.Errorf("etcd says that it is unhealthy (%s)", strings.TrimSpace(response.Status+" "+answer.Reason))
	}
	return nil
}

// LeadsEtcd reads the metrics of the member that answers a node at this URL. Credentials are nil for HTTP.
func LeadsEtcd(ctx context.Context, node host.Node, url string, credentials *tls.Config) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	response, err := node.Get(ctx, url, credentials)
	if err != nil {
		return false, err
	}
	defer func() { _ = response.Body.Close() }()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		if value, found := strings.CutPrefix(lines.Text(), "etcd_server_is_leader "); found {
			return value == "1", nil
		}
	}
	return false, cmp.Or(lines.Err(), fmt.Errorf("etcd's metrics do not say whether it leads (%s)", response.Status))
}

// CheckQuorum refuses to remove a member if those that stay would have no quorum.
// One that says it is healthy also proves that there is a quorum now, which the change itself needs.
func CheckQuorum(leaving string, staying []EtcdMember) (sums string, err error) {
	staying = slices.DeleteFunc(slices.Clone(staying), func(m EtcdMember) bool { return m.Joining })
	sick := sickOf(staying)
	healthy, quorum := len(staying)-len(sick), quorumOf(len(staying))
	sums = fmt.Sprintf("%d members stay, %d of them healthy, and a quorum is %d", len(staying), healthy, quorum)
	if healthy < quorum {
		return "", fail.Hint(fmt.Errorf("without %s etcd would have no quorum: %s\n%s", leaving, sums, strings.Join(sick, "\n")),
			"Repair or remove the unhealthy members first. If etcd has no quorum now, restore a backup.")
	}
	return sums, nil
}

// CheckRestart refuses to restart a healthy member while etcd needs it for its quorum. A cluster of one or two
// always does, and so only has to be healthy.
func CheckRestart(node string, all []EtcdMember) error {
	sick := sickOf(all)
	for _, member := range all {
		if member.Node == node && member.Healthy && len(sick) > 0 && len(all)-len(sick)-1 < quorumOf(len(all)) {
			return fail.Hint(fmt.Errorf("while %s restarts etcd would have no quorum: %d of its %d members are unhealthy\n%s", node, len(sick), len(all), strings.Join(sick, "\n")),
				"Repair or remove the unhealthy members first.")
		}
	}
	return nil
}

func quorumOf(members int) int { return members/2 + 1 }

func sickOf(members []EtcdMember) (sick []string) {
	for _, member := range members {
		if !member.Healthy {
			sick = append(sick, member.Node+": "+member.Problem)
		}
	}
	return sick
}

// MemberOf describes the member on a node, which is healthy if it has no fault.
func MemberOf(node string, fault error) EtcdMember {
	if fault != nil {
		return EtcdMember{Node: node, Problem: fault.Error()}
	}
	return EtcdMember{Node: node, Healthy: true}
}
