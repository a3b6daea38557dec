//go:build slow

package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/s3test"
)

const drillFile = `state: {url: %[1]q, endpoint: %[2]q, ca_file: store.pem, recipients: [%[3]s]}
clusters:
  mgmt:
    provider: %[4]s
    nodes: [%[5]s]
    ssh: {key_path: %[6]s, proxy_jump: [%[7]s]}
    endpoint: {floating_ip: %[8]s}
    certificate: {dns_names: [rancher.example.test]}
    rancher: true
    tools: {age: {checksum_url: %[9]q}}
    backups: {every: 24h, url: %[10]q, endpoint: %[2]q, ca_file: store.pem, access_key_id: writer, secret_access_key: "env::STORE_SECRET"}
`

// caller is a workload that calls out from the moment it starts, as external-dns does.
const caller = `kubectl apply -f - <<'YAML'
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      hostNetwork: %[2]t
      terminationGracePeriodSeconds: 0
      containers: [{name: caller, image: "busybox:1", command: [sh, -c, "while :; do nc -w 1 %[3]s 9100 </dev/null; sleep 1; done"]}]
YAML
`

func TestADrillBesideProductionOnRKE1(t *testing.T) { drillBesideProduction(t, rke) }
func TestADrillBesideProductionOnRKE2(t *testing.T) { drillBesideProduction(t, rke2) }

func drillBesideProduction(t *testing.T, k engine) {
	const floating = "198.18.1.100"
	u, recipient := start(t, lab.Options{Nodes: 2}).with(s3test.Env(s3test.Writer)...).with("STORE_SECRET=" + s3test.Secret).colleague(t)
	l, s, production, spare := u.lab, steps{t}, u.lab.Nodes[0], u.lab.Nodes[1]
	store := s3test.Start(t)
	endpoint, ca := store.InLab(t, l)
	u.write(t, "store.pem", ca)
	u.write(t, "bootstrap.yaml", fmt.Sprintf(drillFile, s3test.Folder(), endpoint, recipient, k.provider, production.Address,
		l.KeyPath, l.Jump.Address, floating, s3test.AgeChecksums, s3test.Folder()))
	callers := noteCallers(t, l, "9100")
	drill := []string{"restore", "latest", "--drill", "--node-ips", spare.Address, "--yes"}
	pods := map[string]bool{"own-network": false, "host-network": true}
	// reached lists those of production's API, its address and the bucket that a pod can connect to.
	reached := func(t *testing.T, node *lab.Machine, pod string) []string {
		return strings.Fields(asUser(t, node, fmt.Sprintf(`kubectl rollout status deployment/%[1]s --timeout 2m >/dev/null
			kubectl exec deployment/%[1]s -- sh -c 'try() { ! nc -w 2 $2 $3 </dev/null >/dev/null 2>&1 || echo $1; }
				try own-api 10.43.0.1 443; try api %s 6443; try address %s 443; try bucket %s 9000'`, pod, production.Address, floating, lab.InternetAddress)))
	}
	var before, password string

	s.then("production runs, and has a backup", func(t *testing.T) {
		u.run(t, 0, "up", "--yes")
		asUser(t, production, "kubectl create configmap marker")
		for pod, hostNetwork := range pods {
			asUser(t, production, fmt.Sprintf(caller, pod, hostNetwork, lab.InternetAddress))
			require.Equal(t, []string{"own-api", "api", "address", "bucket"}, reached(t, production, pod))
		}
		u.run(t, 0, "backup", filepath.Join(t.TempDir(), "elsewhere.age"))
		password, before = u.output(t, "admin-password"), u.productionsRecords(t, store)
	})

	s.then("production's machine is refused, however it is written", func(t *testing.T) {
		l.Point(t, "alias.example.test", production.Address)
		for _, name := range []string{production.Address, floating, "alias.example.test"} {
			require.Contains(t, u.run(t, 1, "restore", "latest", "--drill", "--node-ips", name, "--yes").stderr, "Give spare machines")
		}
		production.MustRun(t, "test ! -e /etc/bootstrap-drill")
	})

	s.then("a killed drill is finished by the same command", func(t *testing.T) {
		u.killAt(t, func(e event) bool { return e.Message == "taking Kubernetes off the nodes" }, func() {}, drill...)
		said := u.run(t, 0, drill...)
		require.Contains(t, said.stdout+said.stderr, "run `bootstrap tunnel --drill`")
		t.Log(said.stdout, said.stderr)
		require.Equal(t, "configmap/marker\n", u.run(t, 0, "ssh", "--drill", spare.Address, "--", "kubectl get configmap marker -o name").stdout)
		require.Empty(t, spare.MustRun(t, "find /etc -maxdepth 3 -name 'bootstrap-backup*' -o -name 'bootstrap-floating*'"))
	})

	s.then("its Rancher takes production's password", func(t *testing.T) {
		require.Equal(t, password+"\n", u.run(t, 0, "output", "admin-password", "--drill").stdout)
		require.Contains(t, u.run(t, 1, "output", "url", "--drill").stderr, "leads to production")
		u.tunnelAt(t, "127.0.0.1:17443", "--drill")
		u.browserAt(t, "rancher.example.test", "127.0.0.1:9443", u.run(t, 0, "output", "ca", "--drill").stdout).requireLogin(t, password)
	})

	s.then("its pods reach only the copy, and nothing reaches its Rancher", func(t *testing.T) {
		for pod := range pods {
			require.Equal(t, []string{"own-api"}, reached(t, spare, pod), pod)
		}
		require.Contains(t, callers.String(), production.Address)
		require.NotContains(t, callers.String(), spare.Address)
		l.Jump.MustRun(t, "nc -z -w 2 "+production.Address+" 443 && ! nc -z -w 2 "+spare.Address+" 443")
		require.Contains(t, u.run(t, 0, "status", "--drill").stdout, "in place on "+spare.Address)
	})

	s.then("no other folder takes the copy for a cluster of its own", func(t *testing.T) {
		other := newUser(t, l, "--node-ips", spare.Address, "--ssh-key-path", l.KeyPath, "--ssh-proxy-host", l.Jump.Address)
		for _, command := range [][]string{{"up", "--yes"}, {"state", "pull", "--yes"}} {
			require.Contains(t, other.run(t, 1, command...).stderr, "belongs to the fenced copy")
		}
	})

	s.then("destroy leaves the spare clean, and production as it was", func(t *testing.T) {
		u.run(t, 0, "destroy", "--drill", "--yes")
		require.Empty(t, spare.MustRun(t, k.remains+"; nft list tables | grep drill; find /etc -name '*bootstrap-drill*'"))
		require.NoDirExists(t, filepath.Join(u.dir, ".bootstrap/.drill/.bootstrap/mgmt"))
		require.NotContains(t, callers.String(), spare.Address)
		require.Equal(t, before, u.productionsRecords(t, store))
		u.run(t, 0, "status")
		u.run(t, 0, "plan")
	})
}

// noteCallers lists who connects to a port of the lab's internet.
func noteCallers(t *testing.T, l *lab.Lab, port string) *transcript {
	listener, err := l.ListenOnInternet(port)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	callers := &transcript{}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = fmt.Fprintln(callers, conn.RemoteAddr().(*net.TCPAddr).IP)
			_ = conn.Close()
		}
	}()
	return callers
}

// productionsRecords lists every file of the folder but the drill's, and every object of the bucket.
func (u user) productionsRecords(t *testing.T, store *s3test.Server) (all string) {
	require.NoError(t, filepath.WalkDir(u.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".drill" {
			return filepath.SkipDir
		} else if err != nil || entry.IsDir() {
			return err
		}
		info, err := os.Stat(path)
		if err == nil {
			all += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
		return err
	}))
	listed, err := store.Client.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: aws.String(s3test.Bucket)})
	require.NoError(t, err)
	for _, object := range listed.Contents {
		all += fmt.Sprintln(*object.Key, *object.ETag, *object.LastModified)
	}
	require.Contains(t, all, "clusters/mgmt.age")
	return all
}
