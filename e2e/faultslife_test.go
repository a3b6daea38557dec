//go:build slow && faults

package e2e

import (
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

// An act is one command. Each leaves three members, so that any of them can follow any other.
type act struct {
	name string
	// lasts is about how long the command takes on two cores. The fault comes within that time.
	lasts time.Duration
	// prepare returns the command. finish, if set, follows the run that succeeds, and comes before the usual checks.
	prepare func(*testing.T, *life) []string
	finish  func(*testing.T, *life)
}

func words(line string) func(*testing.T, *life) []string {
	return func(*testing.T, *life) []string { return strings.Fields(line) }
}

const readMarker = "kubectl get secret marker -o 'go-template={{base64decode .data.word}}'"

var firstUp = act{"up installs", 100 * time.Second, func(t *testing.T, l *life) []string {
	l.save(t)
	return []string{"up", "--kubernetes-version", l.old.given}
}, func(t *testing.T, l *life) {
	asUser(t, l.members[0], "kubectl create secret generic marker --from-literal word=kept")
	l.authorities = l.readAuthorities(t)
}}

var acts = []act{
	{"backup", 5 * time.Second, words("backup"), func(t *testing.T, l *life) { l.run(t, 0, "backup", "verify", "latest") }},
	{"up changes a setting", 45 * time.Second, func(t *testing.T, l *life) []string {
		l.setting = l.otherSetting
		l.save(t)
		return []string{"up"}
	}, func(t *testing.T, l *life) {
		for _, node := range l.members {
			require.Contains(t, node.MustRun(t, "ps -ww -eo args"), otherArgument)
		}
	}},
	{"upgrade", 90 * time.Second, words("upgrade"), func(t *testing.T, l *life) { l.requireMembers(t, l.current.kubelet, l.members...) }},
	{"up adds a node", 45 * time.Second, func(t *testing.T, l *life) []string {
		l.join(t)
		return []string{"up"}
	}, func(t *testing.T, l *life) {
		l.requireMembers(t, l.kubelet(t), l.members...)
		l.run(t, 0, "node", "remove", l.leave(t), "--yes")
	}},
	{"node remove", 25 * time.Second, func(t *testing.T, l *life) []string {
		l.join(t)
		l.run(t, 0, "up", "--yes")
		return []string{"node", "remove", l.leave(t)}
	}, spareIsBlank},
	{"node replace", 70 * time.Second, func(t *testing.T, l *life) []string {
		l.join(t)
		return []string{"node", "replace", l.leave(t)}
	}, spareIsBlank},
	{"node reset", 3 * time.Second, func(t *testing.T, l *life) []string {
		other := newUser(t, l.lab)
		other.configure(t, "provider: "+l.provider, l.spare)
		other.run(t, 0, "up", "--until", "kubernetes")
		return []string{"node", "reset", l.spare.Address}
	}, spareIsBlank},
	{"node drain", 5 * time.Second, func(_ *testing.T, l *life) []string {
		return []string{"node", "drain", l.members[1].Address}
	}, func(t *testing.T, l *life) {
		require.Equal(t, l.members[1].Address, l.cordoned(t))
		l.run(t, 0, "node", "uncordon", "--all")
	}},
	{"node uncordon", time.Second, func(t *testing.T, l *life) []string {
		l.run(t, 0, "node", "drain", l.members[2].Address, "--yes")
		return []string{"node", "uncordon", "--all"}
	}, nil},
	{"node patch", 45 * time.Second, func(t *testing.T, l *life) []string {
		for _, node := range l.members[:2] {
			node.OfferDeb(t, "plain", "1", "", "")
			node.MustRun(t, "set -e; apt-get update; apt-get install -y plain")
			node.OfferDeb(t, "plain", "2", "", "sleep 2")
		}
		return []string{"node", "patch", "--all"}
	}, func(t *testing.T, l *life) {
		for _, node := range l.members[:2] {
			require.Equal(t, "2 installed", node.MustRun(t, "dpkg-query --show --showformat '${Version} ${db:Status-Status}' plain"))
		}
	}},
	{"node reboot", 120 * time.Second, func(t *testing.T, l *life) []string {
		for _, node := range l.members {
			node.MustRun(t, "echo DefaultTimeoutStopSec=10s >>/etc/systemd/system.conf; systemctl daemon-reload; touch /run/before-the-reboot")
		}
		return []string{"node", "reboot", "--all"}
	}, func(t *testing.T, l *life) {
		for _, node := range l.members {
			node.MustRun(t, "test ! -e /run/before-the-reboot")
		}
	}},
	{"certs rotate", 50 * time.Second, words("certs rotate"), nil},
	{"access grant", time.Second, words("access grant alice --role view"), func(t *testing.T, l *life) {
		require.Equal(t, 1, strings.Count(l.run(t, 0, "access", "list").stdout, "alice "))
	}},
	{"access revoke", time.Second, func(t *testing.T, l *life) []string {
		l.run(t, 0, "access", "grant", "bob", "--role", "admin")
		return []string{"access", "revoke", "bob"}
	}, func(t *testing.T, l *life) { require.NotContains(t, l.run(t, 0, "access", "list").stdout, "bob") }},
	{"state pull", 2 * time.Second, func(t *testing.T, l *life) []string {
		require.NoError(t, os.Remove(filepath.Join(l.dir, ".bootstrap/mgmt", l.stateFile)))
		return []string{"state", "pull"}
	}, nil},
	{"rekey", 180 * time.Second, words("rekey"), func(t *testing.T, l *life) {
		before := strings.Split(l.authorities, "\x00")
		l.authorities = l.readAuthorities(t)
		for _, now := range strings.Split(l.authorities, "\x00") {
			require.False(t, slices.Contains(before, now), "a CA or the password has stayed")
		}
	}},
	{"restore", 100 * time.Second, func(t *testing.T, l *life) []string {
		l.run(t, 0, "backup", "kept.age")
		asUser(t, l.members[0], "kubectl delete secret marker")
		return []string{"restore", "kept.age"}
	}, nil},
}

var destroy = act{name: "destroy", lasts: 10 * time.Second, prepare: words("destroy")}

// Each command meets one fault, and if it fails is run once more. Any life can be run alone, and gives the same faults.
func TestEveryCommandSurvivesAFault(t *testing.T) {
	var struck, survived int
	for n := *firstLife; n < *firstLife+*lives; n++ {
		k := []engine{rke, rke2}[n%2]
		t.Run(fmt.Sprintf("life %d on %s", n, k.provider), func(t *testing.T) {
			u := newUser(t, lab.Start(t, lab.Options{Nodes: 4}))
			l := &life{user: u, engine: k, members: slices.Clone(u.lab.Nodes[:3]), spare: u.lab.Nodes[3]}
			for i, a := range slices.Concat([]act{firstUp}, acts, []act{destroy}) {
				if 0 < i && i <= len(acts) && !regexp.MustCompile(*faultCommands).MatchString(a.name) {
					continue
				}
				// Three lives of an engine give each command all three faults.
				random, f := rand.New(rand.NewPCG(*faultSeed, uint64(100*n+i))), faults[(i+n/2)%len(faults)]
				moment, hit := time.Duration(random.Float64()*float64(a.lasts)).Round(time.Millisecond), false
				passed := t.Run(fmt.Sprintf("%s with %s after %s", a.name, f.name, moment), func(t *testing.T) {
					l.play(t, a, moment, func(process *os.Process) {
						hit = true
						f.strike(t, l.lab.Jump, l.members, process, random)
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
	cmd, ended := l.command(t.Context(), args...), make(chan error)
	cmd.Stderr = &said
	require.NoError(t, cmd.Start())
	go func() { ended <- cmd.Wait() }()
	var err error
	select {
	case err = <-ended:
		t.Log("it ended before the fault, and does not count")
		require.NoError(t, err, said.String())
	case <-time.After(moment):
		strike(cmd.Process)
		err = <-ended
	}
	if err != nil {
		t.Logf("the run that met the fault ended with %v:\n%s", err, &said)
		l.run(t, 0, args...)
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
	ca := l.members[0].MustRun(t, l.printCA)
	for _, node := range l.members {
		require.Equal(t, ca, node.MustRun(t, l.printCA), node.Name)
	}
	return strings.Join([]string{ca, l.output(t, "ca"), l.output(t, "admin-password")}, "\x00")
}

func spareIsBlank(t *testing.T, l *life) { require.Empty(t, l.spare.MustRun(t, l.remains)) }
