package config_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnAliasWithAnUnderscoreNamesANode(t *testing.T) {
	c := run{args: "--node-ips Web_01,_db_.eu_west,a--b.test --ssh-proxy-host my_bastion"}.cluster(t)
	var got []string
	for _, node := range c.Nodes {
		got = append(got, node.Address+" "+node.Name)
	}
	require.Equal(t, []string{"Web_01 web-01", "_db_.eu_west db.eu-west", "a--b.test a--b.test"}, got)
	require.Equal(t, "my_bastion", c.SSH.ProxyJump[0].Address)
	require.Contains(t, run{args: "--node-ips web_01,web-01"}.problems(t)[0], "two nodes have the name web-01")
}

func TestNoneSwitchesSSHConfigOff(t *testing.T) {
	const args = "--node-ips a.test --ssh-config none"
	require.EqualValues(t, "none", run{args: args}.cluster(t).SSH.ConfigFile)
	require.FileExists(t, string(run{args: args, files: files{"none": ""}}.cluster(t).SSH.ConfigFile))
}
