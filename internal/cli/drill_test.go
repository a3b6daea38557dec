package cli

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// besideProduction lists other machines than the released folder's state and backups have. The only way to any machine
// is a jump host that counts the attempts.
func besideProduction(t *testing.T, name, provider string) (f folder, member string, attempts *atomic.Int32) {
	f, attempts = released(t), &atomic.Int32{}
	_, s := f.selection()
	member = s.Opened(name).Nodes[0].Address
	jump, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = jump.Close() })
	go func() {
		for conn, err := jump.Accept(); err == nil; conn, err = jump.Accept() {
			attempts.Add(1)
			_ = conn.Close()
		}
	}()
	require.NoError(t, os.WriteFile("ssh_config", []byte("Host alias\n  HostName 192.0.2.71\n"), 0o600))
	require.NoError(t, os.WriteFile("bootstrap.yaml", fmt.Appendf(nil, `clusters:
  %s:
    provider: %s
    nodes: [192.0.2.71, one.example.test, "gate.example.test:2201:192.0.2.72"]
    endpoint: {floating_ip: 192.0.2.100}
    ssh: {config_file: ssh_config, proxy_jump: [%q]}
`, name, provider, jump.Addr()), 0o600))
	return f, member, attempts
}

const productionsFiles = "find . -name .drill -prune -o -type f -exec cksum {} + | sort"

func TestADrillRefusesProductionsMachinesBeforeItConnects(t *testing.T) {
	for name, provider := range map[string]string{"old": "rke", "new": "rke2"} {
		t.Run(provider, func(t *testing.T) {
			f, member, attempts := besideProduction(t, name, provider)
			refuses := func(node string) {
				before := f.shell(productionsFiles)
				require.Contains(t, f.run(exitError, "restore", name+".tar.gz", "--drill", "--yes", "--node-ips", "192.0.2.200,"+node), "is production's", node)
				require.Equal(t, before, f.shell(productionsFiles))
			}
			for _, node := range []string{"192.0.2.71", "root@192.0.2.71:22", "alias", "ONE.example.test", "192.0.2.72", "192.0.2.100",
				"gate.example.test:2201:192.0.2.99", "other.example.test:192.0.2.72", member} {
				refuses(node)
			}
			f.shell("rm -r .bootstrap/" + name)
			refuses(member) // now only the backup names it
			require.Zero(t, attempts.Load())

			require.Contains(t, f.run(exitOK, "destroy", "--drill"), "nothing to destroy")
			require.NoDirExists(t, ".bootstrap/.drill/.bootstrap/"+name)
		})
	}
}

func TestTheCommandsOfADrillGoByItsRecord(t *testing.T) {
	f, _, attempts := besideProduction(t, "new", "rke2")
	for _, command := range [][]string{{"status"}, {"output"}, {"tunnel"}, {"ssh", "192.0.2.71"}, {"restore", "latest"}} {
		require.Contains(t, f.run(exitError, append(command, "--drill")...), "has no drill in this folder")
	}
	record := func(text string) {
		f.shell(`mkdir -p .bootstrap/.drill/.bootstrap/new; printf %s "$1" >.bootstrap/.drill/.bootstrap/new/drill.json`, text)
	}
	for text, refusal := range map[string]string{
		`{"version": 2}`: "has format version 2",
		`{"version": 1, "id": "A; b", "nodes": ["192.0.2.200"]}`: "is damaged",
		`{"version": 1, "id": "A", "nodes": []}`:                 "is damaged",
		// The machine has been listed as production's since.
		`{"version": 1, "id": "A", "nodes": ["192.0.2.71"]}`: "is production's",
	} {
		record(text)
		require.Contains(t, f.run(exitError, "destroy", "--drill", "--yes"), refusal)
	}
	record(`{"version": 1, "id": "A", "nodes": ["192.0.2.200"]}`)
	require.Contains(t, f.run(exitError, "restore", "latest", "--drill", "--node-ips", "192.0.2.201"), "has a drill on 192.0.2.200 already")
	require.Contains(t, f.run(exitError, "up", "--working-dir", ".bootstrap/.drill"), "belongs to a drill's copy")
	require.Zero(t, attempts.Load())
}
