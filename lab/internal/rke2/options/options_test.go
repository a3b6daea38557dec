package options

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// parse reads config.yaml and its drop-ins, in that order.
func parse(t *testing.T, command string, files ...string) (*Options, error) {
	path := filepath.Join(t.TempDir(), "config.yaml")
	require.NoError(t, os.Mkdir(path+".d", 0o755))
	for i, name := range []string{"", ".d/1.yaml", ".d/2.yml"}[:len(files)] {
		require.NoError(t, os.WriteFile(path+name, []byte(files[i]), 0o600))
	}
	return Parse(command, []string{"--config", path})
}

func TestDropInsReplaceOrAppend(t *testing.T) {
	o, err := parse(t, "server", "token: a\ntls-san: [x]\nnode-label: [a=1]", "token: b\ntls-san+: 'w,z'", "node-label: [b=2]\nwrite-kubeconfig-mode: 0644")
	require.NoError(t, err)
	assert.Equal(t, "b", o.Token)
	assert.Equal(t, []string{"x", "w", "z"}, o.SANs.Split())
	assert.Equal(t, List{"b=2"}, o.NodeLabels)
	assert.Equal(t, "420", o.KubeconfigMode)
}

func TestAnUnknownKeyIsSkippedButAnUnknownFlagIsRefused(t *testing.T) {
	log := test.NewGlobal()
	o, err := parse(t, "agent", "tls-san: [x]\ntoken: a")
	require.NoError(t, err)
	assert.Equal(t, "a", o.Token)
	assert.Equal(t, "Unknown flag --tls-san found in config.yaml, skipping\n", log.LastEntry().Message)

	_, err = Parse("certificate", []string{"--token=a"})
	assert.EqualError(t, err, "flag provided but not defined: -token")
}

func TestServerRefusals(t *testing.T) {
	for config, want := range map[string]string{
		"cluster-reset: true\nserver: https://a:9345": "cannot perform cluster-reset while server URL is set",
		"cluster-reset-restore-path: /a":              "--cluster-reset required",
		"ingress-controller: nginx":                   "Invalid value nginx for --ingress-controller flag",
		"cni: [canal, multus]":                        "if multus is the first value",
		"cni: weave":                                  "Invalid value weave for --cni flag",
		"selinux: maybe":                              "invalid boolean value",
		"disable-etcd: true":                          "the lab's stand-in does not play it",
	} {
		o, err := parse(t, "server", config)
		if err == nil {
			err = o.CheckServer()
		}
		assert.ErrorContains(t, err, want)
	}
	o, err := parse(t, "server", "cni: [multus, canal]\ningress-controller: none\netcd-s3: false")
	require.NoError(t, err)
	assert.NoError(t, o.CheckServer())
}

func TestTheCISProfileNeedsItsKernelSettings(t *testing.T) {
	check := func(config, panicAfter string) error {
		o, err := parse(t, "agent", config)
		require.NoError(t, err)
		return o.CheckKernel(fstest.MapFS{
			"vm/overcommit_memory": {Data: []byte("1\n")}, "vm/panic_on_oom": {Data: []byte("0\n")},
			"kernel/panic_on_oops": {Data: []byte("1\n")}, "kernel/panic": {Data: []byte(panicAfter + "\n")},
		})
	}
	assert.NoError(t, check("profile: cis", "10"))
	assert.NoError(t, check("", "0"))
	assert.EqualError(t, check("profile: cis", "0"), "invalid kernel parameter value kernel.panic=0 - expected 10")
	assert.ErrorContains(t, check("profile: cis\nprotect-kernel-defaults: false", "10"), "must be true")
	assert.EqualError(t, check("profile: cis-1.23", "10"), "invalid value provided for --profile flag")
}
