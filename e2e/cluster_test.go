package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

// tunnel runs `bootstrap tunnel` until the test ends.
func (u user) tunnel(t *testing.T) { u.tunnelAt(t, "127.0.0.1:16443") }

func (u user) tunnelAt(t *testing.T, api string, flags ...string) {
	t.Helper()
	cmd := u.command(context.Background(), append([]string{"tunnel", "--json"}, flags...)...)
	cmd.Stderr = u.said
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		require.NoError(t, cmd.Process.Signal(os.Interrupt))
		_ = cmd.Wait()
		require.Equal(t, 130, cmd.ProcessState.ExitCode())
	})
	var ports struct{ API string }
	require.NoError(t, json.NewDecoder(stdout).Decode(&ports), u.said.String())
	require.Equal(t, api, ports.API)
}

// A browser trusts one root, and reaches every name through the tunnel.
type browser struct {
	*http.Client
	url string
}

func (u user) browser(t *testing.T, host string) browser {
	t.Helper()
	return u.browserAt(t, host, "127.0.0.1:8443", u.output(t, "ca"))
}

func (u user) browserAt(t *testing.T, host, tunnel, ca string) browser {
	t.Helper()
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(ca)))
	return browser{url: "https://" + host, Client: &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return u.lab.DialContext(ctx, "tcp", tunnel)
		},
	}}}
}

func (b browser) post(t *testing.T, path, token string, body map[string]string) (status int, newToken string) {
	t.Helper()
	text, err := json.Marshal(body)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, b.url+path, bytes.NewReader(text))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := b.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	var reply struct{ Token string }
	_ = json.NewDecoder(response.Body).Decode(&reply)
	return response.StatusCode, reply.Token
}

func (b browser) login(t *testing.T, password string) (status int, token string) {
	t.Helper()
	return b.post(t, "/v3-public/localProviders/local?action=login", "", map[string]string{"username": "admin", "password": password})
}

func (b browser) requireLogin(t *testing.T, password string) (token string) {
	t.Helper()
	status, _ := b.login(t, password+"x")
	require.Equal(t, http.StatusUnauthorized, status)
	status, token = b.login(t, password)
	require.Equal(t, http.StatusCreated, status)
	return token
}

// onFirstNode runs a script as the SSH user, who has kubectl, helm and a kubeconfig.
func onFirstNode(t *testing.T, l *lab.Lab, script string) string {
	t.Helper()
	return asUser(t, l.Nodes[0], script)
}

func asUser(t *testing.T, node *lab.Machine, script string) string {
	t.Helper()
	return strings.TrimSpace(node.MustRun(t, "su - "+lab.User+" -s /bin/sh -c 'sh -e' <<'END'\n"+script+"\nEND\n"))
}

// requirePrivateTraffic is for a cluster on all nodes of a lab with two interfaces.
func requirePrivateTraffic(t *testing.T, l *lab.Lab) {
	t.Helper()
	var private []string
	for _, node := range l.Nodes {
		private = append(private, node.PrivateAddress)
		require.Contains(t, node.MustRun(t, "ip -details link show flannel.1"), "local "+node.PrivateAddress+" dev en")
		require.NotContains(t, node.MustRun(t, "bridge fdb show dev flannel.1"), "dst 198.18.1.")
	}
	require.ElementsMatch(t, private, strings.Fields(onFirstNode(t, l,
		`kubectl get nodes -o 'jsonpath={.items[*].status.addresses[?(@.type=="InternalIP")].address}'`)))
	onFirstNode(t, l, "for pod in $(kubectl -n kube-system get pods -l k8s-app=canal -o name); do kubectl -n kube-system logs $pod -c kube-flannel; done")
}

// files lists what a run could write on the machines, with sizes and times.
func files(t *testing.T, l *lab.Lab) (all string) {
	for _, m := range l.Machines() {
		all += m.MustRun(t, `find /etc /home /opt /root /tmp /usr/local /var/tmp /var/lib/dpkg /var/lib/apt /var/cache/apt /run/bootstrap* \
			-printf '%p %s %T@\n' 2>/dev/null | grep -v -e '^/opt/rke/' -e sudo_as_admin -e '^/home/admin '  -e '/\.kube/cache' -e '^/tmp ' -e systemd-private -e '^/tmp/runc-' | sort`)
	}
	return all
}

// running lists everything that a restart or a Helm revision would change.
func running(t *testing.T, l *lab.Lab) (all string) {
	for _, node := range l.Nodes {
		all += node.MustRun(t, `! command -v docker || { systemctl show --property MainPID docker; docker inspect --format '{{.Name}} {{.Id}} {{.State.StartedAt}}' $(docker ps -q) | sort; }`)
	}
	return all + onFirstNode(t, l, `kubectl get secrets -A -l owner=helm -o name
		kubectl get pods -A --field-selector status.phase=Running -o custom-columns=NAME:.metadata.name,UID:.metadata.uid,LEAVING:.metadata.deletionTimestamp | grep '<none>$'`)
}

// watchArguments samples the command line of every process, the machines' included, until the returned function is called.
func watchArguments(t *testing.T) func() string {
	seen := map[string]bool{}
	ctx, stop := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for ticks := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-ticks {
			// With cmdline in the pattern, Glob would list every process's folder, which takes a third of a core.
			processes, _ := filepath.Glob("/proc/[0-9]*")
			for _, process := range processes {
				line, _ := os.ReadFile(process + "/cmdline")
				seen[string(line)] = true
			}
		}
	})
	return func() (all string) {
		stop()
		watcher.Wait()
		for line := range seen {
			all += line + "\n"
		}
		return all
	}
}

var keyLine = regexp.MustCompile(`PRIVATE KEY-----(?:\\n|\n)[^\n\\]+(?:\\n|\n)([A-Za-z0-9+/]{40})`)

// secrets returns the password, a piece of every private key, and the key that encrypts Secrets.
func (u user) secrets(t *testing.T, stateDir, password string) []string {
	t.Helper()
	sshKey, err := os.ReadFile(u.lab.KeyPath)
	require.NoError(t, err)
	rkeState := u.read(t, stateDir+"/cluster.rkestate")
	all := []string{password, base64.StdEncoding.EncodeToString([]byte(password)), regexp.MustCompile(`secret: ([^\\]+)`).FindStringSubmatch(rkeState)[1]}
	for _, match := range keyLine.FindAllStringSubmatch(string(sshKey)+rkeState+u.read(t, stateDir+"/authority.pem"), -1) {
		all = append(all, match[1])
	}
	require.Greater(t, len(all), 15)
	return all
}

func (u user) logs(t *testing.T, stateDir string) (all string) {
	t.Helper()
	logs, err := os.ReadDir(filepath.Join(u.dir, stateDir, "logs"))
	require.NoError(t, err)
	for _, log := range logs {
		all += u.read(t, stateDir+"/logs/"+log.Name())
	}
	return all
}

func requireNoSecret(t *testing.T, secrets []string, places map[string]string) {
	t.Helper()
	for place, text := range places {
		require.NotEmpty(t, text, place)
		for i, secret := range secrets {
			require.False(t, strings.Contains(text, secret), "secret %d is in %s", i, place)
		}
		require.NotRegexp(t, `token-[a-z0-9]{5}:[a-z0-9]{20}`, text, "a Rancher token is in %s", place)
	}
}
