package cli

import (
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
)

type clusterStatus struct {
	Name     string              `json:"name"`
	Nodes    []nodeStatus        `json:"nodes"`
	Etcd     []engine.EtcdMember `json:"etcd,omitempty"`
	Releases []helm.Summary      `json:"releases"`
	Expiry   expiry              `json:"earliest_certificate_expiry,omitzero"`
}

type nodeStatus struct {
	Name    string   `json:"name"`
	Ready   bool     `json:"ready"`
	Version string   `json:"version"`
	Roles   []string `json:"roles"`
}

type expiry struct {
	Certificate string    `json:"certificate"`
	At          time.Time `json:"at"`
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show nodes, etcd, releases and the earliest certificate expiry",
		Long:    "Show what runs in each cluster. What cannot be read is an error, and the rest is still shown.\nTo test whether a cluster is as configured, use the exit code of plan.",
		Example: "  bootstrap status --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return showLive(command.Context(), a, readStatus)
		},
	}
}

// readStatus returns what it has read so far with an error.
func readStatus(ctx context.Context, target *playbook.Target) (*clusterStatus, error) {
	status := &clusterStatus{Name: target.Name, Nodes: []nodeStatus{}, Releases: []helm.Summary{}}
	return status, status.read(ctx, target)
}

func (s *clusterStatus) read(ctx context.Context, target *playbook.Target) error {
	if target.Engine != nil {
		own, err := target.Engine.Certificates(ctx)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(own)) {
			s.consider(name, own[name])
		}
		if s.Etcd, err = target.Engine.Etcd(ctx); err != nil {
			return err
		}
	}
	if err := s.readNodes(ctx, target.API); err != nil {
		return err
	}
	releases, err := helm.List(ctx, target.API)
	if err != nil {
		return err
	}
	s.Releases = releases
	ingress := target.IngressSecret()
	secret, err := target.API.Secret(ctx, ingress.Namespace, ingress.Name)
	if secret != nil {
		chain, _ := certs.Parse(secret.Data[corev1.TLSCertKey]) // plan reports one that cannot be read
		s.consider("ingress", chain...)
	}
	return err
}

func (s *clusterStatus) consider(name string, chain ...*x509.Certificate) {
	for _, cert := range chain {
		if s.Expiry.At.IsZero() || cert.NotAfter.Before(s.Expiry.At) {
			s.Expiry = expiry{name, cert.NotAfter}
		}
	}
}

func (s *clusterStatus) readNodes(ctx context.Context, api *kube.Cluster) error {
	nodes, err := api.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		status := nodeStatus{Name: node.Name, Ready: kube.NodeReady(node), Version: node.Status.NodeInfo.KubeletVersion, Roles: []string{}}
		for _, label := range slices.Sorted(maps.Keys(node.Labels)) {
			if role, ok := strings.CutPrefix(label, "node-role.kubernetes.io/"); ok {
				status.Roles = append(status.Roles, role)
			}
		}
		s.Nodes = append(s.Nodes, status)
	}
	return nil
}

func (s *clusterStatus) text() string {
	var rows [][]string
	add := func(label, format string, args ...any) {
		rows = append(rows, []string{"  " + label, fmt.Sprintf(format, args...)})
	}
	for _, node := range s.Nodes {
		add("node "+node.Name, "%s, %s %s", map[bool]string{true: "Ready", false: "NOT READY"}[node.Ready], node.Version, strings.Join(node.Roles, " "))
	}
	if len(s.Etcd) > 0 {
		sick := slices.DeleteFunc(slices.Clone(s.Etcd), func(m engine.EtcdMember) bool { return m.Healthy })
		add("etcd", "%d of %d members healthy", len(s.Etcd)-len(sick), len(s.Etcd))
		for _, member := range sick {
			add("", "%s: %s", member.Node, member.Problem)
		}
		if newest := slices.MaxFunc(s.Etcd, func(a, b engine.EtcdMember) int { return a.Snapshot.Compare(b.Snapshot) }); newest.Snapshot.IsZero() {
			add("newest snapshot", "none yet")
		} else {
			add("newest snapshot", "%s, on %s", newest.Snapshot.Format(time.RFC3339), newest.Node)
		}
	}
	for _, r := range s.Releases {
		add("release "+r.Namespace+"/"+r.Name, "%s %s, revision %d, %s", r.Chart, r.Version, r.Revision, r.Status)
	}
	if !s.Expiry.At.IsZero() {
		add("earliest expiry", "%s, on %s", s.Expiry.Certificate, s.Expiry.At.Format(time.DateOnly))
	}
	return s.Name + "\n" + report.Table(rows)
}
