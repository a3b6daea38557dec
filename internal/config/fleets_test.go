package config_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

func names(loaded *config.Config) (all []string) {
	for _, c := range loaded.Clusters {
		all = append(all, c.Name)
	}
	return all
}

func TestFleetMembersTakeLocationsByTheirNumber(t *testing.T) {
	members := []config.FleetMember{{Number: 101, Name: "c-101", Location: "West Europe"}, {Number: 102, Name: "c-102", Location: "a"}, {Number: 103, Name: "c-103", Location: "b"}}
	for _, locations := range []string{"[a, b, West Europe]", "a, b,West Europe,", `"a\r\nb\r\n\r\nWest Europe\r\n"`, "|\n      a\n      b\n      West Europe"} {
		loaded := inSky("count: 3", "locations: "+locations).load(t)
		want := &config.Fleet{Name: "c", Size: 3, Selected: true, OutputDir: config.Path(filepath.Join(loaded.WorkingDir, "stage2")), Members: members}
		want.Next = config.FleetMember{Number: 104, Name: "c-104", Location: "West Europe"}
		require.Equal(t, []*config.Fleet{want}, loaded.Fleets)
		require.Len(t, loaded.Clusters, 3)
		for i, c := range loaded.Clusters {
			assert.Equal(t, members[i], config.FleetMember{Number: c.Number, Name: c.Name, Location: c.Location})
			assert.Same(t, loaded.Fleets[0], c.Fleet)
			assert.Equal(t, []string{"created-by-bootstrap", "created-for-c"}, c.Tags)
		}
	}
	for line, want := range map[string]string{"location: south": "south", "locations: []": "north"} {
		c := inSky("count: 1", line).cluster(t)
		assert.Equal(t, []string{want, want}, []string{c.Location, c.Fleet.Members[0].Location})
	}
}

func TestFleetPathsAreRelativeToTheFile(t *testing.T) {
	dir := t.TempDir()
	fleets := run{dir: dir, args: "-f sub/b.yaml --working-dir elsewhere", files: files{
		"sub/b.yaml": "clusters: {a: {provider: sky, count: 0}, b: {provider: sky, count: 0, output_dir: out, template: t.tmpl}}",
	}}.load(t).Fleets
	require.Len(t, fleets, 2)
	in := func(name string) config.Path { return config.Path(filepath.Join(dir, "sub", name)) }
	assert.Equal(t, []config.Path{in("stage2"), "", in("out"), in("t.tmpl")}, []config.Path{fleets[0].OutputDir, fleets[0].Template, fleets[1].OutputDir, fleets[1].Template})
}

func TestFleetOfNoneIsStillListed(t *testing.T) {
	loaded := inSky("count: 0").with("--only c").load(t)
	assert.Empty(t, loaded.Clusters)
	require.Len(t, loaded.Fleets, 1)
	assert.True(t, loaded.Fleets[0].Selected)
	assert.Empty(t, loaded.Fleets[0].Members)
}

func TestLargestFleetLoads(t *testing.T) {
	loaded := inSky("count: 898", "tags: ["+numbered("tag%d,", 40)+"]").load(t)
	require.Len(t, loaded.Clusters, 898)
	assert.Equal(t, "c-998", loaded.Clusters[897].Name)
	assert.Len(t, loaded.Clusters[897].Tags, 40)
}

func TestCountMovesNoOtherTunnel(t *testing.T) {
	for _, count := range []string{"2", "50"} {
		clusters := file("clusters: {a: {nodes: a.test}, f: {provider: sky, count: " + count + ", tunnel: {api_port: 20000}}, b: {nodes: b.test}}").load(t).Clusters
		assert.Equal(t, config.Tunnel{APIPort: 16443, RancherPort: 8443}, clusters[0].Tunnel)
		assert.Equal(t, config.Tunnel{APIPort: 20001, RancherPort: 8447}, clusters[2].Tunnel)
		assert.Equal(t, config.Tunnel{APIPort: 16445, RancherPort: 8445}, clusters[len(clusters)-1].Tunnel)
	}
}

func TestFleetWarnsOnce(t *testing.T) {
	assert.Equal(t, []string{"bootstrap.yaml:4:16: c-101 will be costly"}, inSky("count: 9", "node_size: costly").load(t).Warnings)
}

func TestFleetMistakesAreReportedOnce(t *testing.T) {
	const two = "clusters:\n  a: {provider: sky, count: 5, tunnel: {api_port: 2000}}\n  b: {provider: sky, count: 5, tunnel: {api_port: 2001}"
	refusals(t, map[string]run{
		"4:17: location: sky refuses that in c-102": inSky("count: 30", "locations: [bad, a, b]"),
		"Did you mean node_size?":                   inSky("count: 30", "node_sise: M"),
		"sky refuses that in c-101":                 inSky("count: 0", "node_size: bad"),
		`no cluster is named "x"`:                   inSky("count: 30", "import_to: x"),
		"Rename the fleet.":                         file("clusters: {abcdefghijklmnopqrstuvwxyzabcd: {provider: linode, count: 30}}"),
		"899 is not from 0 to the limit of 898":     inSky("count: 899"),
		"-1 is not from 0":                          inSky("count: -1"),
		"not a whole number":                        inSky("count: many"),
		"count: has no value":                       inSky("count:"),
		"65536 is not a port":                       inSky("count: 30", "tunnel: {api_port: 65530}"),
		"count does not apply to provider rke":      oneNode("count: 2"),
		"count does not go with create: false":      inSky("count: 2", "create: false"),
		"locations applies only to a fleet":         inSky("locations: [a]"),
		"exclude each other":                        inSky("count: 2", "location: a", "locations: [b]"),
		"fleets b and a (bootstrap.yaml:2:3) both":  file(two + ", output_dir: x/../stage2/}").with("--only a"),
		"local port 2001 of cluster b-101":          file(two + ", output_dir: b}"),
		`2:3: "a-102" names both the cluster here and a member of the fleet a at bootstrap.yaml:1:12`: file("clusters: {a: {provider: sky, count: 5},\n  a-102: {provider: sky}}"),
		`no cluster is named "c-103"`: inSky("count: 2").with("--only c-103"),
		"Pick one with --only":        inSky("count: 2").with("--kubernetes-version 1.33"),
	})
}

func TestOnly(t *testing.T) {
	staging := []string{"acme-staging-cluster1", "acme-staging-cluster2", "acme-staging-legacy"}
	training := []string{"training-101", "training-102", "training-103", "training-104"}
	for args, want := range map[string][]string{
		"":                append(append(append([]string{"mgmt"}, training...), "old", "acme-prod-eu-1", "acme-prod-listed"), staging...),
		"--only stage":    staging,
		"--only staging":  staging,
		"--only training": training,
		"--only acme-prod-eu-1,training-103,mgmt,mgmt": {"mgmt", "training-103", "acme-prod-eu-1"},
	} {
		assert.Equal(t, want, names(estate(t, args).load(t)), args)
	}

	// No secret is at hand here.
	bare := file(sample(t, "estate.yaml"))
	fleets := bare.with("--only training-103").load(t).Fleets
	require.Len(t, fleets, 1)
	assert.False(t, fleets[0].Selected)
	assert.Len(t, fleets[0].Members, 4)
	assert.Empty(t, bare.with("--only prod").load(t).Fleets)
}
