package rke

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/rke/docker"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check/checktest"
)

func checksOf(spec docker.Spec) check.Step {
	spec.Accepted = []string{"28.1.x"}
	return checktest.Step(Checks(spec, "", nil))
}

func TestOurRunningClusterRaisesNothing(t *testing.T) {
	ca := checktest.NewCA(t)
	s := checktest.Step(Checks(docker.Spec{Accepted: []string{"28.1.x"}}, "", engine.ParseCertificate(ca)))
	s.Identity = identityOf(ca)
	for _, proof := range []string{"kube-ca", "kube-node"} {
		report := checktest.JudgeWorker(s, proof+" "+base64.StdEncoding.EncodeToString(ca)+`
			leftover the container etcd
			listener tcp *:6443 users:(("kube-apiserver",pid=7,fd=3))
			address docker0 172.17.0.1/16
			address flannel.1 10.42.0.0/32
			route 172.17.0.0/16 dev docker0 proto kernel
			route 10.42.1.0/24 via 10.0.0.6 dev eth0 proto bird
			route blackhole 10.42.0.0/26 proto bird
			route 0.0.0.0/1 dev tun0`)
		assert.Empty(t, report.Findings)
		assert.Equal(t, []check.Class{check.Ours}, checktest.Classes(report))
	}
}

func TestACutOffCAIsNone(t *testing.T) {
	assert.Equal(t, []check.Class{check.Clean}, checktest.Classes(checktest.JudgeWorker(checksOf(docker.Spec{}), "kube-ca "+base64.StdEncoding.EncodeToString(checktest.NewCA(t)[:99]))))
}

func TestBipMovesTheBridge(t *testing.T) {
	s := checksOf(docker.Spec{})
	checktest.Expect(t, checktest.JudgeWorker(s, "nameserver 172.17.0.53"), "n ranges error: the DNS server 172.17.0.53")
	daemon, err := config.SettingsOf("bip: 192.168.200.1/24")
	require.NoError(t, err)
	s = checksOf(docker.Spec{Config: config.Docker{Daemon: daemon}})
	assert.Empty(t, checktest.JudgeWorker(s, "nameserver 172.17.0.53").Findings)
}

func TestSELinuxNeedsAllThreeFacts(t *testing.T) {
	three := []string{"selinux Enforcing\n", "docker-arguments dockerd --selinux-enabled -H fd://\n", "selinux-lacks rancher-selinux\n"}
	checktest.Expect(t, checktest.JudgeWorker(checksOf(docker.Spec{}), three[0]+three[1]+three[2]), "n selinux error: rancher-selinux")
	for i := range three {
		assert.Empty(t, checktest.JudgeWorker(checksOf(docker.Spec{}), three[i]+three[(i+1)%3]).Findings)
	}
}
