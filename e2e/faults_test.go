//go:build faults

package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

var (
	faultRuns  = flag.Int("fault-runs", 21, "how many runs of the main job meet a fault")
	faultSeed  = flag.Uint64("fault-seed", 1, "decides each fault's moment and node")
	faultNodes = flag.Int("fault-nodes", 1, "the size of each cluster")
)

type fault struct {
	name   string
	strike func(t *testing.T, jump *lab.Machine, nodes []*lab.Machine, command *os.Process, random *rand.Rand)
}

var faults = []fault{
	{"SIGKILL", func(t *testing.T, _ *lab.Machine, _ []*lab.Machine, command *os.Process, _ *rand.Rand) {
		if err := command.Kill(); !errors.Is(err, os.ErrProcessDone) {
			require.NoError(t, err)
		}
	}},
	{"a cut connection", func(t *testing.T, jump *lab.Machine, _ []*lab.Machine, _ *os.Process, random *rand.Rand) {
		jump.MustRun(t, fmt.Sprintf(`set -e
			nft 'table inet cut { chain input { type filter hook input priority 0; tcp dport 22 reject with tcp reset; }; }'
			sleep %d
			nft delete table inet cut`, 2+random.IntN(40)))
	}},
	{"a restarted node", func(t *testing.T, _ *lab.Machine, nodes []*lab.Machine, _ *os.Process, random *rand.Rand) {
		require.NoError(t, nodes[random.IntN(len(nodes))].Restart(t.Context()))
	}},
}

func onFreshNodes(t *testing.T) user {
	l := lab.Start(t, lab.Options{Nodes: *faultNodes})
	return newUser(t, l, "--node-ips", addresses(l), "--ssh-username", lab.User, "--ssh-key-path", l.KeyPath,
		"--ssh-proxy-host", l.Jump.Address, "--ssh-proxy-user", lab.User, "--cert-dnsnames", "rancher.example.test", "--provider", "rke")
}

// Each run meets one fault, and is followed by one `up`. A run without a fault shows how long there is to strike in.
func TestTheMainJobSurvivesAFaultAtAnyMoment(t *testing.T) {
	var whole time.Duration
	require.True(t, t.Run("undisturbed", func(t *testing.T) {
		u, began := onFreshNodes(t), time.Now()
		u.run(t, 0, "up")
		whole = time.Since(began)
	}))
	for i := range *faultRuns {
		random, f := rand.New(rand.NewPCG(*faultSeed, uint64(i))), faults[i%len(faults)]
		// Each run has its own stretch of the job, so that together they leave none out.
		share := (float64(i) + random.Float64()) / float64(*faultRuns)
		t.Run(fmt.Sprintf("%02d %s at %.0f%%", i+1, f.name, 100*share), func(t *testing.T) {
			u := onFreshNodes(t)
			u.upWithFault(t, time.Duration(share*float64(whole)), func(up *os.Process) { f.strike(t, u.lab.Jump, u.lab.Nodes, up, random) })
			before := u.lasting(t)
			u.run(t, 0, "up")
			after := u.lasting(t)
			for name, value := range before {
				require.True(t, value == "" || value == after[name], "%s has changed", name)
			}
			require.Contains(t, u.run(t, 0, "plan").stdout, "no changes")
			u.tunnel(t)
			u.browser(t, "rancher.example.test").requireLogin(t, u.output(t, "admin-password"))
		})
	}
}

// upWithFault strikes after a time, or when the last step begins if that is sooner. Whether that run then succeeds does not matter.
func (u user) upWithFault(t *testing.T, after time.Duration, strike func(up *os.Process)) {
	cmd := u.command(t.Context(), "up", "--json")
	cmd.Stderr = u.said
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	nearlyDone, ended := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(io.TeeReader(stdout, u.said)); lines.Scan(); {
			var e event
			if json.Unmarshal(lines.Bytes(), &e) == nil && e.Phase == "apply" && e.Step == "admin" && len(nearlyDone) == 0 {
				nearlyDone <- struct{}{}
			}
		}
	}()
	select {
	case <-time.After(after):
	case <-nearlyDone:
	case <-ended:
		t.Fatalf("up ended before the fault:\n%s", u.said)
	}
	strike(cmd.Process)
	<-ended
	t.Logf("the run that met the fault ended with: %v", cmd.Wait())
}

// lasting returns what must never change once it exists, with "" for what does not yet.
func (u user) lasting(t *testing.T) map[string]string {
	found := map[string]string{}
	for _, name := range []string{"authority.pem", "admin-password"} {
		text, _ := os.ReadFile(filepath.Join(u.dir, stateDir, name))
		found[name] = string(text)
	}
	for _, node := range u.lab.Nodes {
		// A file that was cut short is no CA.
		found["the Kubernetes CA on "+node.Name] = node.MustRun(t, "openssl x509 -in /etc/kubernetes/ssl/kube-ca.pem 2>/dev/null || true")
	}
	return found
}
