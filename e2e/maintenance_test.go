//go:build slow

package e2e

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

const maintainedFile = `version: 1
clusters:
  mgmt:
    provider: %s
    nodes: [%s]
    ssh: {key_path: %s, proxy_jump: [%s]}
    endpoint: {floating_ip: ` + floatingIP + `}
    certificate: {dns_names: [` + newName + `]}
    rancher: true
    %s
`

const lateAddons = `
    addons:
      - {id: note, use: manifest, with: {path: note.yaml}}
      - {id: motd, use: file, with: {path: /etc/late, content: late}}
      - {id: risky, use: script, with: {run: touch /etc/risky, check: test -e /etc/risky, root: true}}`

func TestMaintenanceOnRKE2(t *testing.T) { maintenance(t, rke2) }
func TestMaintenanceOnRKE1(t *testing.T) { maintenance(t, rke) }

// maintenance patches and reboots three servers under a floating address, and then loses one.
func maintenance(t *testing.T, k engine) {
	u := start(t, lab.Options{Nodes: 3})
	l, s, nodes := u.lab, steps{t}, u.lab.Nodes
	save := func(t *testing.T, more string) {
		u.write(t, "bootstrap.yaml", fmt.Sprintf(maintainedFile, k.provider, addresses(l), l.KeyPath, l.Jump.Address, more))
	}
	// A unit counts the boots from here on, and notes one that ends while the node has the floating address.
	const countBoots = `printf '[Unit]\nAfter=bootstrap-floating-ip.service\n[Service]\nRemainAfterExit=yes\nExecStart=/bin/sh -c "echo boot >>/etc/boots"\n` +
		`ExecStop=/bin/sh -c "ip address | grep -q ` + floatingIP + ` && echo holder >>/etc/boots"\n[Install]\nWantedBy=multi-user.target\n' ` +
		`>/etc/systemd/system/boots.service; systemctl daemon-reload; systemctl enable --now boots`
	// reboots returns how many each node has had since the last call.
	reboots := func(t *testing.T) (counts []int) {
		for _, node := range nodes {
			boots := node.MustRun(t, "cat /etc/boots; : >/etc/boots")
			require.NotContains(t, boots, "holder", "%s went down with the address", node.Name)
			counts = append(counts, strings.Count(boots, "boot"))
		}
		return counts
	}
	cordoned := func(t *testing.T) string {
		return onFirstNode(t, l, "kubectl get nodes -o 'jsonpath={.items[?(@.spec.unschedulable)].metadata.name}'")
	}
	// last has rebooted last, and so has no pod that the cluster has only one of.
	last := nodes[2]

	s.then("up", func(t *testing.T) {
		save(t, "")
		u.run(t, 0, "up", "--yes")
		for _, node := range nodes {
			// Pods that outlive their runtime hold a shutdown up for this long, which is otherwise 90 seconds.
			node.MustRun(t, "echo DefaultTimeoutStopSec=10s >>/etc/systemd/system.conf; "+countBoots)
		}
	})

	s.then("patch leaves what is held and Docker, and reboots only the node that needs it", func(t *testing.T) {
		reboots(t)
		for _, node := range nodes[:2] {
			node.OfferDeb(t, "held", "1", "", "")
			node.OfferDeb(t, "plain", "1", "", "")
			node.MustRun(t, "set -e; apt-get update; apt-get install -y held plain; apt-mark hold held; apt-mark unhold docker-ce docker-ce-cli containerd.io || true")
			node.OfferDeb(t, "held", "2", "", "")
		}
		nodes[0].OfferDeb(t, "plain", "2", "", "")
		nodes[1].OfferDeb(t, "plain", "2", "", "echo plain >/run/reboot-required.pkgs; touch /run/reboot-required")
		const docker = "dpkg-query --show docker-ce containerd.io 2>&1 || true"
		before := nodes[0].MustRun(t, docker)
		if k.provider == "rke" {
			require.Contains(t, nodes[0].MustRun(t, "apt-get -s upgrade"), "Inst docker-ce ", "Docker has to have somewhere to go")
		}

		asked := u.run(t, 1, "node", "patch", "--all").stderr
		require.Regexp(t, "(?s)update plain, and reboot.*--yes", asked)
		require.NotContains(t, asked, "node "+nodes[2].Address+": ")
		u.run(t, 0, "node", "patch", "--all", "--yes")
		for _, node := range nodes[:2] {
			require.Equal(t, "held\t1\nplain\t2\n", node.MustRun(t, "dpkg-query --show held plain"))
		}
		require.Equal(t, before, nodes[0].MustRun(t, docker))
		require.Equal(t, []int{0, 1, 0}, reboots(t))
		require.Empty(t, cordoned(t))
		require.Contains(t, u.run(t, 0, "node", "patch", "--all").stdout, "no changes")
		for _, node := range nodes[:2] {
			node.MustRun(t, "apt-mark hold docker-ce docker-ce-cli containerd.io || true")
		}
	})

	s.then("status shows a node that needs a reboot", func(t *testing.T) {
		nodes[2].MustRun(t, "echo libc6 >/run/reboot-required.pkgs; touch /run/reboot-required")
		status := u.healthyStatus(t)
		require.Regexp(t, "node "+nodes[2].Address+` +Ready, needs a reboot \(libc6\)`, status)
		require.Equal(t, 1, strings.Count(status, "needs a reboot"))
	})

	s.then("a roll that is killed reboots each node once, the holder and the leader last", func(t *testing.T) {
		late := []string{holders(t, nodes)[0].Address}
		for _, node := range nodes {
			if strings.Contains(node.MustRun(t, k.etcdctl+" endpoint status"), ", true, false,") {
				late = append(late, node.Address)
			}
		}
		require.Len(t, late, 2)
		stop := u.measureGaps(t)
		var order []string
		u.killAt(t, func(e event) bool {
			if strings.HasPrefix(e.Message, "rebooting ") {
				order = append(order, e.Node)
			}
			return len(order) == 2 && strings.HasPrefix(e.Message, "waiting for")
		}, func() {}, "node", "reboot", "--all", "--yes")
		require.NotContains(t, late, order[0])
		last = nodes[slices.IndexFunc(nodes, func(node *lab.Machine) bool { return !slices.Contains(order, node.Address) })]
		require.Equal(t, late[1], last.Address)
		u.run(t, 0, "node", "reboot", "--all", "--yes")
		stop()

		require.Equal(t, []int{1, 1, 1}, reboots(t))
		require.Empty(t, cordoned(t))
		require.NotContains(t, u.run(t, 0, "status").stdout, "needs a reboot")
		require.NotContains(t, onFirstNode(t, l, "kubectl -n kube-system get configmaps"), "bootstrap-roll")
	})

	s.then("up leaves a drained node so", func(t *testing.T) {
		u.run(t, 0, "node", "drain", last.Address, "--yes")
		require.Equal(t, last.Address, cordoned(t))
		u.run(t, 0, "up", "--until", "kubernetes")
		require.Equal(t, last.Address, cordoned(t))
		u.run(t, 0, "node", "uncordon", "--all")
		require.Empty(t, cordoned(t))
		u.healthyStatus(t)
		u.run(t, 0, "plan")
	})

	s.then("a dead node is named at once, and holds up no add-on", func(t *testing.T) {
		alive := slices.DeleteFunc(slices.Clone(nodes), func(node *lab.Machine) bool { return node == last })
		before := alive[0].MustRun(t, k.startTimes)
		last.MustRun(t, "ip link set eth0 down; "+k.stopAll)
		u.write(t, "note.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: note, namespace: default}}")
		save(t, strings.TrimPrefix(k.otherSetting, ", ")+lateAddons)
		began := time.Now()
		require.Regexp(t, "(?s)node "+last.Address+" is down.*bootstrap node replace "+last.Address+".*--skip-unreachable", u.run(t, 1, "plan").stderr)
		t.Logf("plan said so after %s", time.Since(began))
		require.Contains(t, u.run(t, 1, "node", "reboot", "--all", "--yes").stderr, last.Address+" cannot be worked on")

		// From then on Rancher lacks a pod for as long as the node is down.
		require.Eventually(t, func() bool {
			said, _ := alive[0].Run("su - " + lab.User + " -c 'kubectl --request-timeout 5s -n cattle-system get deployment rancher'")
			return strings.Contains(said, "2/3")
		}, 3*time.Minute, 2*time.Second)
		said := u.run(t, 2, "up", "--skip-unreachable", "--yes")
		t.Log(said.stderr, said.stdout)
		require.Regexp(t, `left out \(every node has to answer\): .*kubernetes`, said.stderr)
		require.Regexp(t, `left out \(not safe while a node is down\): risky on `, said.stderr)
		asUser(t, alive[0], "kubectl get configmap note")
		for _, node := range alive {
			node.MustRun(t, "test -e /etc/late && test ! -e /etc/risky")
		}
		require.Equal(t, before, alive[0].MustRun(t, k.startTimes))
		require.Equal(t, "3", asUser(t, alive[0], "kubectl -n cattle-system get deployment rancher -o 'jsonpath={.spec.replicas}'"))
		require.Contains(t, u.run(t, 2, "up", "--skip-unreachable", "--json").stdout, `"converged":false,"changes":0`)
		require.Contains(t, u.history(t), "up --skip-unreachable --yes: incomplete")
	})
}

// measureGaps asks the API and Rancher at the floating address until stop, which logs the longest time between two answers.
func (u user) measureGaps(t *testing.T) (stop func()) {
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		return u.lab.DialBesideNodes(ctx, network, strings.Replace(address, newName, floatingIP, 1))
	}
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(u.output(t, "kubeconfig")))
	require.NoError(t, err)
	config.Dial = dial
	root := []byte(u.output(t, "ca"))
	measuring, cancel := context.WithCancel(t.Context())
	var work sync.WaitGroup
	for name, ask := range map[string]func(context.Context) error{
		"Rancher": func(ctx context.Context) error { return ping(ctx, dial, root) },
		"the API": func(ctx context.Context) error {
			_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(ctx, metav1.ListOptions{})
			return err
		},
	} {
		require.NoError(t, ask(t.Context()), name)
		work.Go(func() {
			answered, longest, asked, failed := time.Now(), time.Duration(0), 0, 0
			for ; measuring.Err() == nil; time.Sleep(200 * time.Millisecond) {
				ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
				err := ask(ctx)
				cancel()
				if asked, longest = asked+1, max(longest, time.Since(answered)); err == nil {
					answered = time.Now()
				} else {
					failed++
				}
			}
			t.Logf("the longest gap in the answers of %s was %s; %d of %d requests failed", name, longest.Round(100*time.Millisecond), failed, asked)
		})
	}
	stop = func() {
		cancel()
		work.Wait()
	}
	t.Cleanup(stop)
	return stop
}
