package lab_test

import (
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestRKE2WithoutACluster(t *testing.T) {
	l := lab.Start(t, lab.Options{Nodes: 1})
	node := l.Nodes[0]
	node.MustRun(t, `set -e; cd /root
		release=https://github.com/rancher/rke2/releases/download/v1.35.7%2Brke2r1 arch=`+runtime.GOARCH+`
		curl -fsSL -O $release/rke2.linux-$arch.tar.gz -O $release/sha256sum-$arch.txt
		sha256sum --check --ignore-missing sha256sum-$arch.txt
		tar -xzf rke2.linux-$arch.tar.gz -C /usr/local
		mkdir -p /etc/rancher/rke2
		echo 'profile: cis' >/etc/rancher/rke2/config.yaml`)
	assert.Contains(t, node.MustRun(t, "rke2 --version"), "rke2 version v1.35.7+rke2r1 (")
	refusal := func() string {
		output, err := node.Run("timeout 30 rke2 server")
		require.ErrorContains(t, err, "exit status 1", output)
		return output
	}

	assert.Contains(t, refusal(), "invalid kernel parameter value kernel.panic=0 - expected 10")

	const setting = "/proc/sys/kernel/panic"
	before, err := os.ReadFile(setting)
	require.NoError(t, err)
	node.MustRun(t, "sysctl -p /usr/local/share/rke2/rke2-cis-sysctl.conf")
	after, err := os.ReadFile(setting)
	require.NoError(t, err)
	assert.Equal(t, before, after, "the host's own setting")
	assert.Equal(t, "0\n", l.Jump.MustRun(t, "cat "+setting), "another machine's")

	output := refusal()
	assert.NotContains(t, output, "kernel parameter")
	assert.Contains(t, output, "missing required: user: unknown user etcd")

	node.MustRun(t, "rke2-uninstall.sh")
	assert.Empty(t, node.MustRun(t, "find /usr/local /etc /var/lib -name 'rke2*' -o -name rancher"))
}
