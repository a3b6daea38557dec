package check_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/rke2"
	"github.com/bootstrap-k8s/bootstrap/internal/rke"
	"github.com/bootstrap-k8s/bootstrap/internal/rke/docker"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check/checktest"
)

func rkeWith(plugin string) check.Engine {
	return rke.Checks(docker.Spec{Accepted: []string{"28.1.x"}}, plugin, nil)
}
func rke2With(cni ...string) check.Engine {
	return rke2.Checks{Version: "v1.36.6+rke2r1", CNI: cni}.Engine()
}

func stepFor(nodes ...host.Node) check.Step     { return checktest.Step(rkeWith(""), nodes...) }
func rke2StepFor(nodes ...host.Node) check.Step { return checktest.Step(rke2With(), nodes...) }

func TestAnEngineNeedsToSupplyOnlyAnIdentity(t *testing.T) {
	s := checktest.Step(check.Engine{})
	judge := func(identity, seen string) check.Report {
		return checktest.Judge(s, check.Facts{Address: "10.0.0.5", Identity: []byte(identity)}, seen, config.RoleWorker)
	}
	assert.Empty(t, judge("", "").Findings)
	checktest.Expect(t, judge("", "listener tcp *:10250\nnameserver 10.42.0.53\ndisk-path /var/lib\nnoexec /var/lib"),
		"n ports error: 10250", "n ranges error: 10.42.0.53", "n noexec error: /var/lib")
	checktest.Expect(t, judge("", "leftover etcd data"), "n ownership error: etcd data")
	checktest.Expect(t, judge("", "kube-ca x"), "n ownership error: another engine")
	checktest.Expect(t, judge("a", ""), "n ownership error: a cluster of which there is no state here")
	s.Identity = []byte("a")
	assert.Equal(t, []check.Class{check.Ours}, checktest.Classes(judge("a", "leftover etcd data")))
	checktest.Expect(t, judge("b", ""), "n ownership error: another cluster")
}

func TestBusyPortsFollowTheRoles(t *testing.T) {
	const listeners = "listener tcp 0.0.0.0:2379\nlistener tcp 0.0.0.0:80\nlistener tcp [::]:80\nlistener udp *:443\nlistener udp 0.0.0.0:8472"
	s := stepFor()
	report := checktest.JudgeWorker(s, listeners)
	checktest.Expect(t, report, "n ports error: TCP port 80 ", "n ports error: UDP port 8472")
	assert.Len(t, report.Findings, 2)
	s.IngressPorts = []int{8080}
	assert.Len(t, checktest.JudgeWorker(s, listeners).Findings, 1)
}

func TestPortsFollowTheNetworkPlugin(t *testing.T) {
	var listeners string
	for _, port := range []string{"udp *:8472", "udp *:4789", "tcp *:179", "tcp *:4240", "tcp *:5473", "tcp *:9091", "tcp *:9098", "tcp *:9099"} {
		listeners += "listener " + port + "\n"
	}
	for _, c := range []struct {
		engine check.Engine
		busy   string
	}{
		{rke2With("canal"), "8472 9091 9099"}, {rke2With("multus", "calico"), "4789 5473 9098 9099"},
		{rke2With("flannel"), "4789"}, {rke2With("cilium"), "8472 4240"}, {rke2With("none"), ""},
		{rkeWith("canal"), "8472 9099"}, {rkeWith("flannel"), "8472"}, {rkeWith("calico"), "179 9099"},
	} {
		var busy []string
		for _, finding := range checktest.JudgeWorker(checktest.Step(c.engine), listeners).Findings {
			busy = append(busy, strings.Fields(finding.Message)[2])
		}
		assert.Equal(t, c.busy, strings.Join(busy, " "), c.engine.Network)
	}
	server := checktest.Judge(rke2StepFor(), check.Facts{}, "listener tcp *:10258", config.RoleControlPlane)
	checktest.Expect(t, server, "n ports error: TCP port 10258")
}

func TestFirewalldMustForwardForPods(t *testing.T) {
	for seen, forwards := range map[string]bool{
		"": false, "firewalld-masquerades 0.9.11": true, "firewalld-masquerades 1.3.4": false,
		"firewalld-trusts ipset:own\nfirewalld-trusts 10.0.0.0/8": true, "firewalld-trusts 10.42.0.0/24": false,
	} {
		assert.Equal(t, forwards, checktest.JudgeWorker(stepFor(), "firewall firewalld\n"+seen).Err() == nil, seen)
	}
}

func TestJSON(t *testing.T) {
	text, err := json.Marshal(checktest.JudgeWorker(stepFor(), "sysctl net.ipv4.ip_forward 0"))
	require.NoError(t, err)
	assert.JSONEq(t, `{
		"nodes": [{"name": "n", "class": "clean", "cluster_address": "10.0.0.5", "os": "debian", "arch": "amd64", "cpus": 4, "memory_bytes": 16384000000, "clock_offset_seconds": 0}],
		"findings": [{"node": "n", "check": "sysctls", "severity": "info", "message": "net.ipv4.ip_forward is not 1", "fix": "`+"`bootstrap up`"+` sets it, now and at boot."}],
		"ports": []}`, string(text))
}

func TestALoopbackClusterAddressIsRefused(t *testing.T) {
	report := checktest.Judge(stepFor(), check.Facts{Address: "127.0.0.1"}, "address lo 127.0.0.1/8")
	checktest.Expect(t, report, "n address error: 127.0.0.1")
}
