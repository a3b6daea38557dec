package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
)

// Text is the report for a person. It ends with the problems.
func (r *Report) Text() string {
	var rows [][]string
	add := func(label, format string, args ...any) {
		rows = append(rows, []string{"  " + label, fmt.Sprintf(format, args...)})
	}
	for _, node := range r.Nodes {
		state := node.faults()
		switch silent := r.silent[node.Name] != nil; {
		case silent && node.Ready: // Kubernetes takes about a minute to notice
			state = slices.Insert(state, 0, "NO ANSWER", "last seen Ready")
		case silent:
			state = slices.Insert(state, 0, "NO ANSWER")
		case node.Ready:
			state = slices.Insert(state, 0, "Ready")
		}
		if len(node.RebootFor) > 0 {
			state = append(state, "needs a reboot ("+strings.Join(node.RebootFor, ", ")+")")
		}
		add("node "+node.Name, "%s, %s", strings.Join(state, ", "), strings.TrimSpace(node.Version+" "+strings.Join(node.Roles, " ")))
	}
	if len(r.Etcd) > 0 {
		add("etcd", "%d of %d members healthy", count(r.Etcd, func(m engine.EtcdMember) bool { return m.Healthy }), len(r.Etcd))
		newest := slices.MaxFunc(r.Etcd, func(a, b engine.EtcdMember) int { return a.Snapshot.Compare(b.Snapshot) })
		if newest.Snapshot.IsZero() {
			add("scheduled snapshot", "none yet")
		} else {
			add("scheduled snapshot", "%s, on %s", newest.Snapshot.Format(time.RFC3339), newest.Node)
		}
	}
	if b := r.Backup; b != nil && b.Place == "" {
		add("backup", "none in the bucket")
	} else if b != nil {
		add("backup", "%s old, %s", time.Duration(b.AgeSeconds)*time.Second, b.Place)
	}
	if len(r.Fenced) > 0 {
		add("drill's fence", "in place on %s", engine.List(r.Fenced))
	}
	if len(r.APIServers) > 0 {
		add("API servers", "%d of %d ready", count(r.APIServers, func(s APIServer) bool { return s.Ready }), len(r.APIServers))
	}
	if f := r.FloatingIP; f != nil {
		add("floating address", "%s on %s, %d on standby", f.Address, cmp.Or(strings.Join(f.Holders, ", "), "no node"), len(f.Standby))
	}
	for _, release := range r.Releases {
		state := release.Status
		if len(release.Unready) > 0 {
			state += ", NOT READY"
		}
		add("release "+release.Namespace+"/"+release.Name, "%s %s, revision %d, %s", release.Chart, release.Version, release.Revision, state)
	}
	if !r.Expiry.At.IsZero() {
		add("earliest expiry", "%s, on %s", r.Expiry.Certificate, r.Expiry.At.Format(time.DateOnly))
	}
	text := r.Name + "\n" + report.Table(rows)
	for _, problem := range r.Problems {
		text += "  problem: " + strings.ReplaceAll(problem, "\n", "\n    ") + "\n"
	}
	return text
}

func count[T any](all []T, counts func(T) bool) (n int) {
	for _, one := range all {
		if counts(one) {
			n++
		}
	}
	return n
}
