//go:build slow && faults

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

var (
	firstLife     = flag.Int("fault-first-life", 1, "the number of the first cluster; odd ones get RKE2 and even ones RKE")
	lives         = flag.Int("fault-lives", 6, "how many clusters go through the commands")
	faultCommands = flag.String("fault-commands", "", "a regular expression for the names of the acts that follow the install")
)

// A life is one cluster of three nodes, and a spare machine, from the install to the end.
type life struct {
	user
	engine
	members []*lab.Machine
	spare   *lab.Machine
	setting string
	// authorities are the CAs and the password, which only a rekey may change.
	authorities string
}

// Each command meets one fault, and if it fails is run once more. Any life can be run alone, and gives the same faults.
func TestEveryCommandSurvivesAFault(t *testing.T) {
	var struck, survived int
	for n := *firstLife; n < *firstLife+*lives; n++ {
		k := []engine{rke, rke2}[n%2]
		t.Run(fmt.Sprintf("life %d on %s", n, k.provider), func(t *testing.T) {
			u := newUser(t, lab.Start(t, lab.Options{Nodes: 4}))
			l := &life{user: u, engine: k, members: slices.Clone(u.lab.Nodes[:3]), spare: u.lab.Nodes[3]}
			for i, a := range slices.Concat([]act{firstUp}, acts, []act{destroy}) {
				chosen := i == 0 || i > len(acts) || regexp.MustCompile(*faultCommands).MatchString(a.name)
				if !chosen || cmp.Or(a.only, k.provider) != k.provider {
					continue
				}
				// Three lives of an engine give each command all three faults.
				random, f := rand.New(rand.NewPCG(*faultSeed, uint64(100*n+i))), faults[(i+n/2)%len(faults)]
				if k.provider == rke.provider {
					a.lasts = cmp.Or(a.lastsOnRKE, a.lasts)
				}
				moment, hit := time.Duration(random.Float64()*float64(a.lasts)).Round(time.Millisecond), false
				passed := t.Run(fmt.Sprintf("%s with %s after %s", a.name, f.name, moment), func(t *testing.T) {
					l.play(t, a, moment, func(process *os.Process) {
						machines := l.members
						if hit = true; a.onSpare {
							machines = l.lab.Nodes
						}
						f.strike(t, l.lab.Jump, machines, process, random)
					})
				})
				if hit {
					struck++
				}
				if !passed {
					return // the next command would meet a cluster in no known state
				} else if hit {
					survived++
				}
			}
		})
	}
	t.Logf("%d of %d commands that met a fault ended well", survived, struck)
}

func (l *life) play(t *testing.T, a act, moment time.Duration, strike func(*os.Process)) {
	args := append(a.prepare(t, l), "--yes")
	var said transcript
	cmd, ended, began := l.command(t.Context(), args...), make(chan error), time.Now()
	cmd.Stderr = &said
	require.NoError(t, cmd.Start())
	go func() { ended <- cmd.Wait() }()
	select {
	case err := <-ended:
		t.Logf("it ended after %s, before the fault, and does not count", time.Since(began))
		require.Equal(t, a.code, cmd.ProcessState.ExitCode(), "%v\n%s", err, &said)
	case <-time.After(moment):
		strike(cmd.Process)
		if err := <-ended; cmd.ProcessState.ExitCode() != a.code {
			t.Logf("the run that met the fault ended with %v:\n%s", err, &said)
			again := l.command(t.Context(), args...)
			if said, err := again.CombinedOutput(); a.done == "" || !strings.Contains(string(said), a.done) {
				require.Equal(t, a.code, again.ProcessState.ExitCode(), "the next run: %v\n%s", err, said)
			}
		}
	}
	if a.name == destroy.name {
		require.NoDirExists(t, filepath.Join(l.dir, ".bootstrap/mgmt"))
		for _, node := range l.members {
			require.Empty(t, node.MustRun(t, l.remains))
		}
		return
	}
	// A command that has succeeded need not wait for a node that it had finished with, and which has restarted since.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		said, err := l.members[0].Run("su - " + lab.User + " -c 'kubectl wait --for condition=Ready nodes --all --timeout 5s'")
		assert.NoError(c, err, said)
	}, 3*time.Minute, time.Second)
	if a.finish != nil {
		a.finish(t, l)
	}
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		said, err := l.command(t.Context(), "plan").CombinedOutput()
		assert.NoError(c, err, "%s", said)
	}, 3*time.Minute, 3*time.Second)
	require.Equal(t, "kept", asUser(t, l.members[0], readMarker))
	require.True(t, l.authorities == l.readAuthorities(t), "a CA or the password has changed")
	require.Empty(t, l.cordoned(t))
}

func (l *life) save(t *testing.T) {
	l.configure(t, "provider: "+l.provider+", rancher: true"+l.setting, l.members...)
}

// join lists the spare machine, and leave makes the oldest member the spare. It returns that one's address.
func (l *life) join(t *testing.T) {
	l.members = append(l.members, l.spare)
	l.save(t)
}

func (l *life) leave(t *testing.T) string {
	l.spare, l.members = l.members[0], l.members[1:]
	l.save(t)
	return l.spare.Address
}

func (l *life) kubelet(t *testing.T) string {
	return asUser(t, l.members[0], "kubectl get nodes -o 'jsonpath={.items[0].status.nodeInfo.kubeletVersion}'")
}

func (l *life) cordoned(t *testing.T) string {
	return asUser(t, l.members[0], "kubectl get nodes -o 'jsonpath={.items[?(@.spec.unschedulable)].metadata.name}'")
}

func (l *life) readAuthorities(t *testing.T) string {
	// RKE ends the file with an empty line, and a restore does not.
	ca := strings.TrimSpace(l.members[0].MustRun(t, l.printCA))
	for _, node := range l.members {
		require.Equal(t, ca, strings.TrimSpace(node.MustRun(t, l.printCA)), node.Name)
	}
	return strings.Join([]string{ca, l.output(t, "ca"), l.output(t, "admin-password")}, "\x00")
}
