package lab_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

func reaches(t *testing.T, l *lab.Lab, host, port string) bool {
	conn, err := l.DialContext(t.Context(), "tcp", net.JoinHostPort(host, port))
	return err == nil && conn.Close() == nil
}

func TestLaptopReachesOnlySSH(t *testing.T) {
	for _, direct := range []bool{false, true} {
		l := lab.Start(t, lab.Options{Nodes: 1, Direct: direct})
		l.Jump.MustRun(t, `systemd-run nc -lk 8080; until ss -Hltn | grep -q 8080; do sleep 0.05; done`)

		assert.True(t, reaches(t, l, l.Jump.Address, "22"))
		assert.False(t, reaches(t, l, l.Jump.Address, "8080"))
		assert.Equal(t, direct, reaches(t, l, l.Nodes[0].Address, "22"))
		if l.Jump.Address6 != "" {
			assert.True(t, reaches(t, l, l.Jump.Address6, "22"))
			l.Jump.MustRun(t, "nc -z -w 5 "+l.Nodes[0].Address6+" 22")
		}
	}
}

func TestASecondInterfaceDoesNotHaveTheDefaultRoute(t *testing.T) {
	l := lab.Start(t, lab.Options{Nodes: 2, TwoInterfaces: true})
	first, second := l.Nodes[0], l.Nodes[1]
	assert.Contains(t, first.MustRun(t, "ip route show default"), "dev eth0")
	assert.Contains(t, first.MustRun(t, "ip route get "+second.PrivateAddress), "dev enp7s0 src "+first.PrivateAddress)
	assert.Contains(t, second.MustRun(t, "ip route get "+first.PrivateAddress), "dev ens4 src "+second.PrivateAddress)
	first.MustRun(t, "nc -z -w 5 "+second.PrivateAddress+" 22")
	l.Jump.MustRun(t, "nc -z -w 5 "+first.PrivateAddress+" 22")
}

func TestMachines(t *testing.T) {
	l := lab.Start(t, lab.Options{Nodes: 2})
	node := l.Nodes[0]

	t.Run("a real ssh client logs in through the jump host", func(t *testing.T) {
		ssh := "ssh -F none -o BatchMode=yes -o LogLevel=error -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile=" + t.TempDir() + "/hosts -l admin -i " + l.KeyPath
		script := ssh + ` -o ProxyCommand="` + ssh + ` -W %h:%p ` + l.Jump.Address + `" ` + node.Address + " sudo hostname"
		output, err := l.Laptop(t.Context(), "sh", "-c", script).CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Equal(t, "node1\n", string(output))
	})
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	for name, restart := range map[string]func(*testing.T){
		"a restart": func(t *testing.T) { require.NoError(t, node.Restart(t.Context())) },
		"systemctl reboot": func(t *testing.T) {
			node.MustRun(t, "systemd-run -q --unit orderly -p RemainAfterExit=yes -p 'ExecStop=/bin/touch /etc/stopped' true")
			require.NoError(t, node.Reboot(t.Context()))
			node.MustRun(t, "rm /etc/stopped")
		},
	} {
		t.Run(name+" keeps the disk and the identity, and nothing that ran", func(t *testing.T) {
			const lasting = "cat /etc/machine-id /etc/ssh/ssh_host_*.pub /etc/kept /var/lib/kept"
			before := node.MustRun(t, "set -e; echo a >/etc/kept; echo b >/var/lib/kept; touch /run/lost; ip link add lost type bridge; systemd-run -q --unit lost sleep 600; "+lasting)
			boot := node.MustRun(t, bootID)
			restart(t)
			assert.Equal(t, before, node.MustRun(t, lasting))
			assert.NotEqual(t, boot, node.MustRun(t, bootID))
			assert.NotContains(t, node.MustRun(t, "ls /run; ip link; systemctl list-units"), "lost")
			l.Jump.MustRun(t, "nc -z -w 5 "+node.Address+" 22")
		})
	}
	t.Run("each has its own identity", func(t *testing.T) {
		seen := map[string]bool{}
		for _, m := range l.Machines() {
			for line := range strings.Lines(m.MustRun(t, bootID+" /etc/machine-id; cut -d' ' -f2 /etc/ssh/ssh_host_*.pub")) {
				seen[line] = true
			}
		}
		assert.Len(t, seen, 3*5)
	})
	t.Run("only its own network settings are writable", func(t *testing.T) {
		node.MustRun(t, "test -w /proc/sys/net/ipv4/ip_forward && test ! -w /proc/sys/vm/swappiness")
	})
	t.Run("there is no Python", func(t *testing.T) {
		node.MustRun(t, "! command -v python3 && fish -c true && tcsh -c true")
	})
	t.Run("a script survives a command that reads its input", func(t *testing.T) {
		output, err := node.Run("cat\necho reached\nexit 3")
		assert.Equal(t, "reached\n", output)
		assert.ErrorContains(t, err, "exit status 3")
	})
	t.Run("one node can lose the internet", func(t *testing.T) {
		const url = "https://packages.lab/Release"
		node.CutInternet(t)
		_, err := node.Run("curl -fsS " + url)
		require.Error(t, err)
		l.Nodes[1].MustRun(t, "curl -fsS "+url)
		get(t, l, url)

		requests, err := l.Requests()
		require.NoError(t, err)
		assert.Equal(t, []lab.Request{{From: "node2", Method: "GET", URL: url}, {From: "laptop", Method: "GET", URL: url}}, requests)
	})
}

func get(t *testing.T, l *lab.Lab, url string) []byte {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, http.NoBody)
	require.NoError(t, err)
	response, err := l.HTTPClient().Do(request)
	require.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, errors.Join(err, response.Body.Close()))
	require.Equal(t, http.StatusOK, response.StatusCode, url)
	return body
}

func TestAKilledRunIsClearedAtTheNextStart(t *testing.T) {
	if name := os.Getenv("LAB_TO_ABANDON"); name != "" {
		_, err := lab.Up(context.Background(), lab.Options{Name: name})
		require.NoError(t, err)
		self, err := os.FindProcess(os.Getpid())
		require.NoError(t, errors.Join(err, self.Signal(syscall.SIGKILL)))
	}
	inUse := lab.Start(t, lab.Options{})
	abandoned := inUse.Name + "-killed"
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	child.Env = append(child.Environ(), "LAB_TO_ABANDON="+abandoned)
	require.ErrorContains(t, child.Run(), "killed")

	lab.Start(t, lab.Options{})

	_, err := lab.Open(abandoned)
	require.ErrorIs(t, err, os.ErrNotExist)
	require.ErrorIs(t, err, lab.ErrNotUp)
	namespaces, err := filepath.Glob("/run/netns/*" + abandoned + "*")
	require.NoError(t, err)
	assert.Empty(t, namespaces)
	inUse.Jump.MustRun(t, "systemctl is-active ssh")
}

func TestBadOptionsAreRefused(t *testing.T) {
	_, err := lab.Up(t.Context(), lab.Options{Name: "../x"})
	assert.ErrorContains(t, err, `lab name "../x"`)
	_, err = lab.Up(t.Context(), lab.Options{Nodes: -1})
	assert.ErrorContains(t, err, "-1 nodes")
}
