package run

import (
	"context"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/cluster/versions"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
)

// chooseVersions settles what the input leaves open, says what it has taken, and builds the graph again for that.
func (j *job) chooseVersions(ctx context.Context) error {
	if j.choice == nil || j.refused[j.target.Name] != nil {
		return nil
	}
	chosen, changed, err := j.choice.Choose(ctx)
	if taken := namesOf(chosen); taken != "" {
		j.Out.Note(j.target.Name, "chose %s", taken)
	}
	if err == nil && j.gate != nil { // the cluster has only now been able to say which versions fit it
		return j.gate.CheckVersions(versionsOf(j.target))
	}
	if changed {
		j.graph, _, err = j.target.Graph(ctx, j.until) // its warnings have been shown
	}
	return err
}

func namesOf(chosen config.Choice) string {
	var names []string
	for _, part := range [][2]string{
		{"Kubernetes", chosen.Kubernetes}, {"Rancher", chosen.Rancher}, {"cert-manager", chosen.CertManager},
	} {
		if part[1] != "" {
			names = append(names, part[0]+" "+part[1])
		}
	}
	return strings.Join(names, ", ")
}

// WarnOfVersions says in one line what has ended or has a published flaw. The members of a fleet share the line.
func (r *Runner) WarnOfVersions(target *playbook.Playbook, exposure config.Exposure) {
	// Each hop of an upgrade would advise what is being done.
	if warning := exposure.Warning(time.Now()); warning != "" && r.asked == nil {
		r.Warn(entryName(target.Cluster) + ": " + warning)
	}
}

// exposure asks a cluster's API only if the plan has reached it.
func (m *member) exposure(ctx context.Context, planErr error) config.Exposure {
	if planErr != nil || m.target.Hosted != nil && len(m.planned.Deferred()) > 0 {
		return versions.Exposure(m.target.Target)
	}
	return versions.LiveExposure(ctx, m.target.Target)
}
