package lab_test

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestInternet(t *testing.T) {
	l := lab.Start(t, lab.Options{Nodes: 2})
	t.Run("tools match their published checksums", func(t *testing.T) {
		kubectl := "https://dl.k8s.io/release/v1.32.6/bin/linux/" + runtime.GOARCH + "/kubectl"
		previous := "https://dl.k8s.io/release/v1.31.10/bin/linux/" + runtime.GOARCH + "/kubectl"
		helm := "helm-v3.19.0-linux-" + runtime.GOARCH + ".tar.gz"
		rke, release := "rke_linux-"+runtime.GOARCH, "https://github.com/rancher/rke/releases/download/v1.8.6/"
		for _, tool := range []struct{ url, sums, shape string }{
			{kubectl, kubectl + ".sha256", "%x"},
			{previous, previous + ".sha256", "%x"},
			{"https://get.helm.sh/" + helm, "https://get.helm.sh/" + helm + ".sha256sum", "%x  " + helm + "\n"},
			{release + rke, release + "sha256sum.txt", "%x " + rke + "\n"},
		} {
			assert.Equal(t, fmt.Sprintf(tool.shape, sha256.Sum256(get(t, l, tool.url))), string(get(t, l, tool.sums)))
		}
	})
	t.Run("apt", func(t *testing.T) { installWithApt(t, l.Nodes[0]) })
	t.Run("dnf", func(t *testing.T) { installWithDnf(t, l.Nodes[1]) })
}

func installWithApt(t *testing.T, m *lab.Machine) {
	output, err := m.Run(`
		echo 'deb [signed-by=/etc/apt/keyrings/docker.asc] https://download.docker.com/linux/debian bookworm stable' >/etc/apt/sources.list.d/docker.list
		curl -fsS https://download.docker.com/linux/centos/gpg >/etc/apt/keyrings/docker.asc
		apt-get update`)
	require.Error(t, err)
	assert.Contains(t, output, "NO_PUBKEY")

	m.MustRun(t, `set -e
		curl -fsS https://download.docker.com/linux/debian/gpg >/etc/apt/keyrings/docker.asc
		apt-get update
		apt-get install -y docker-ce{,-cli}=5:28.1.1-1~debian.12~bookworm`)
	assert.Equal(t, "28.1.1+standin\n", m.MustRun(t, "docker version --format '{{.Server.Version}}'"))
	assert.Contains(t, m.MustRun(t, "docker run --rm busybox echo from a container"), "from a container")

	output, err = m.Run("docker pull rke-extended-life/hyperkube:v1.32.7-rancher1")
	require.Error(t, err)
	assert.Contains(t, output, "denied")
}

func installWithDnf(t *testing.T, m *lab.Machine) {
	m.BecomeRedHat(t)
	m.MustRun(t, `set -e
		curl -fsS https://download.docker.com/linux/rhel/docker-ce.repo >/etc/yum.repos.d/docker-ce.repo
		dnf -y --setopt=docker-ce-stable.repo_gpgcheck=1 install docker-ce{,-cli}-27.5.1 'dnf-command(versionlock)'
		dnf -y versionlock add docker-ce docker-ce-cli
		dnf -y upgrade
		if systemctl is-active docker; then exit 1; fi
		systemctl start docker`)
	assert.Equal(t, "27.5.1+standin\n", m.MustRun(t, "docker version --format '{{.Server.Version}}'"))
}
