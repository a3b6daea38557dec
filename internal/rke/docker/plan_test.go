package docker

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

func testSpec() Spec {
	return Spec{
		Config:   config.Docker{Source: config.DockerCE, Repository: "https://download.docker.com/linux"},
		Accepted: []string{"17.03.x", "20.10.x", "26.1.x", "28.1.x", "27.5.x"},
	}
}

func settings(t *testing.T, text string) config.Settings {
	t.Helper()
	parsed, err := config.SettingsOf(text)
	require.NoError(t, err)
	return parsed
}

func TestDaemonJSON(t *testing.T) {
	const ours = `"live-restore": true, "log-opts": {"max-size": "100m", "max-file": "3"}`
	for name, c := range map[string]struct{ existing, configured, flag, want string }{
		"no file":               {want: `{` + ours + `}`},
		"BOM and CRLF":          {existing: "\ufeff{\r\n\"mtu\": 1400\r\n}\r\n", want: `{"mtu": 1400, ` + ours + `}`},
		"own values stand":      {existing: `{"live-restore": false, "log-opts": {"max-size": "1g"}}`, want: `{"live-restore": false, "log-opts": {"max-size": "1g", "max-file": "3"}}`},
		"another driver":        {existing: `{"log-driver": "journald"}`, want: `{"log-driver": "journald", "live-restore": true}`},
		"a driver by flag":      {flag: "--log-driver=journald", want: `{"live-restore": true}`},
		"live-restore by flag":  {flag: "--live-restore", existing: `{"log-driver": "local"}`, want: `{"log-driver": "local"}`},
		"a change of driver":    {existing: `{` + ours + `}`, configured: "log-driver: journald", want: `{"log-driver": "journald", "live-restore": true}`},
		"a number as an option": {configured: "log-opts: {max-file: 5}", want: `{"live-restore": true, "log-opts": {"max-size": "100m", "max-file": "5"}}`},
		"null removes":          {existing: `{"debug": true}`, configured: "{debug: null, log-opts: null}", want: `{"live-restore": true}`},
	} {
		t.Run(name, func(t *testing.T) {
			spec := Spec{Config: config.Docker{Daemon: settings(t, c.configured)}}
			found := Installation{daemonJSON: c.existing, arguments: []string{c.flag}}
			first, err := spec.planDaemon(found)
			require.NoError(t, err)
			assert.JSONEq(t, c.want, first.text())

			found.daemonJSON = first.text()
			second, err := spec.planDaemon(found)
			require.NoError(t, err)
			assert.Empty(t, second.fields)
		})
	}
}

func TestAKeyThatLeavesTheConfigurationLeavesTheNode(t *testing.T) {
	const own = `{"data-root": "/data", "mtu": 1400, "log-driver": "journald", "live-restore": true}`
	found := Installation{daemonJSON: own}
	apply := func(configured string) string {
		plan, err := Spec{Config: config.Docker{Daemon: settings(t, configured)}}.planDaemon(found)
		require.NoError(t, err)
		found.daemonJSON, found.overrides = plan.text(), compact(plan.overrides)
		return plan.text()
	}
	apply("{data-root: /data, mtu: 9000, insecure-registries: [a.test], log-driver: json-file, log-opts: {max-file: 5}}")
	assert.Contains(t, apply("{mtu: 8000, log-driver: json-file}"), `"max-file": "3"`)
	assert.JSONEq(t, own, apply(""))

	apply("{debug: true, mtu: null}")
	found.daemonJSON = strings.Replace(found.daemonJSON, `"debug": true`, `"debug": false`, 1)
	assert.JSONEq(t, strings.Replace(own, `"mtu": 1400`, `"debug": false`, 1), apply(""), "an edit on the node and a removal stand")

	_, err := Spec{}.planDaemon(Installation{overrides: `{"version": 2, "keys": {}}`})
	require.ErrorContains(t, err, "newer bootstrap")
}

func TestAVersionThatCannotBeGivenIsRefused(t *testing.T) {
	spec, found := testSpec(), ParseInstallation(host.ParseLines("os-id debian\ndockerd 26.1.5+dfsg1\npackage docker.io 26.1.5"))
	for _, fitting := range []string{"", "26.1"} {
		spec.Config.Version = fitting
		require.NoError(t, spec.Refusal(found))
	}
	spec.Config.Version = "28.1"
	require.ErrorContains(t, spec.Refusal(found), "from another source")
}

func TestDaemonJSONKeepsEveryOtherKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.OneOf(rapid.String().AsAny(), rapid.Int64().AsAny(), rapid.Bool().AsAny(), rapid.MapOf(rapid.String(), rapid.Int64()).AsAny())
		existing := rapid.MapOf(rapid.StringMatching(`x[a-z-]{0,8}`), value).Draw(t, "existing")
		plan, err := Spec{}.planDaemon(Installation{daemonJSON: compact(existing)})
		require.NoError(t, err)
		var written map[string]json.RawMessage
		require.NoError(t, json.Unmarshal([]byte(plan.text()), &written))
		for key, value := range existing {
			require.Equal(t, compact(value), compact(written[key]))
		}
	})
}

func TestDaemonJSONSecretsStayOutOfTheDiff(t *testing.T) {
	spec := Spec{Config: config.Docker{Daemon: settings(t, "log-opts: {splunk-token: hunter2}")}}
	plan, err := spec.planDaemon(Installation{})
	require.NoError(t, err)
	assert.Contains(t, fmt.Sprint(plan.fields), "log-opts.splunk-token")
	assert.NotContains(t, fmt.Sprint(plan.fields), "hunter2")
}

func TestRefusals(t *testing.T) {
	const debian, rocky = "os-id debian\n", "os-id rocky\nos-like rhel centos\nos-name Rocky\n"
	for _, c := range []struct {
		seen, source string
		ignore       bool
		want         string
	}{
		{seen: debian + "docker-impostor podman", want: "Podman"},
		{seen: debian + "docker-impostor snap", want: "snap"},
		{seen: debian + "dockerd 28.2.0\npackage docker-ce 5:28.2.0-1~debian.12~bookworm", want: "does not accept Docker 28.2.0 "},
		{seen: debian + "dockerd 29.1.3", ignore: true, want: "dropped its API version"},
		{seen: rocky, source: config.DockerDistro, want: "Rocky has no Docker package"},
		{seen: "os-id sles\nos-version 15.7", want: "does not set up Docker or RKE 1 on sles"},
		{seen: "os-id sles\nos-version 15.7\ndockerd 28.1.1", source: config.DockerExisting, want: "does not set up Docker or RKE 1"},
		{seen: "os-id amzn\nos-like fedora", want: "no Docker CE repository"},
		{seen: debian + "package containerd 1.7.28-0ubuntu1\npackage runc 1.3.3-0ubuntu1", want: "beside containerd and runc"},
		{seen: rocky + "os-version 8.10\npackage runc 1.1.12-6.el8\npackage podman 4.9.4-23.el8", want: "beside podman"},
		{seen: debian + "daemon-json e30s", want: "is not a JSON object"}, // {},
		{seen: debian + "daemon-json W10=", want: "is not a JSON object"}, // []
	} {
		spec := testSpec()
		spec.Config.Source, spec.IgnoreVersion = c.source, c.ignore
		err := spec.Refusal(ParseInstallation(host.ParseLines(c.seen)))
		require.ErrorContains(t, err, c.want)
		assert.NotEmpty(t, fail.HintOf(err))
	}
}

func TestChoose(t *testing.T) {
	offered := []string{"5:28.1.1-1~x", "5:28.1.10-1~x", "5:28.10.0-1~x", "5:29.1.3-1~x", "5:27.5.1-1~x", "17.03.3~ce-0~x"}
	for _, c := range []struct {
		version string
		ignore  bool
		want    string
	}{
		{"", false, "5:28.1.10-1~x"}, {"", true, "5:28.1.10-1~x"}, {"28.1.1", false, "5:28.1.1-1~x"},
		{"v27.5", false, "5:27.5.1-1~x"}, {"17.03", false, "17.03.3~ce-0~x"}, {"28.10", true, "5:28.10.0-1~x"},
	} {
		spec := testSpec()
		spec.Config.Version, spec.IgnoreVersion = c.version, c.ignore
		require.NoError(t, spec.Validate())
		got, err := spec.choose(ceEngine, offered)
		require.NoError(t, err)
		assert.Equal(t, c.want, got)
	}
	for _, version := range []string{"latest", "28", "28.10"} {
		spec := testSpec()
		spec.Config.Version = version
		assert.Error(t, spec.Validate(), version)
	}
}

func TestReleasesOfOneVersionAreOrderedAsNumbers(t *testing.T) {
	for older, newer := range map[string]string{
		"27.5.1-9.fc41":            "27.5.1-10.fc41",
		"26.1.5+dfsg1-9+deb13u9":   "26.1.5+dfsg1-9+deb13u10",
		"5:28.1.1-1~debian.12~abc": "5:28.1.1-2~debian.12~abc",
	} {
		chosen, err := testSpec().choose(ceEngine, []string{older, newer})
		require.NoError(t, err)
		assert.Equal(t, newer, chosen)
	}
}

func TestRepository(t *testing.T) {
	for seen, want := range map[string]string{
		"os-id debian\nos-codename bookworm":                        "debian bookworm",
		"os-id linuxmint\nos-like ubuntu debian\nos-codename noble": "ubuntu noble",
		"os-id rhel\nos-like fedora\nos-version 9.4":                "rhel 9",
		"os-id almalinux\nos-like rhel centos\nos-version 8.10":     "rhel 8",
		"os-id rocky\nos-like rhel centos\nos-version 9.6":          "centos 9",
		"os-id fedora\nos-version 41":                               "fedora 41",
	} {
		url, release := testSpec().repository(releaseOf(host.ParseSystem(host.ParseLines(seen))))
		assert.Equal(t, "https://download.docker.com/linux/"+want, url+" "+release)
	}
	old := testSpec()
	old.Config.Version = "20.10"
	url, _ := old.repository("centos/8")
	assert.Equal(t, "https://download.docker.com/linux/centos", url)
}

func TestOtherRuntimesThatDoNoHarm(t *testing.T) {
	for seen, source := range map[string]string{
		"os-id rocky\nos-like rhel\nos-version 9.6\npackage runc 1.2.4-2.el9\npackage podman 5.4.0-1.el9": config.DockerCE,
		"os-id debian\npackage podman 4.3.1":                          config.DockerCE,
		"os-id debian\npackage containerd 1.6.20\npackage runc 1.1.5": config.DockerDistro,
	} {
		spec := testSpec()
		spec.Config.Source = source
		assert.NoError(t, spec.Refusal(ParseInstallation(host.ParseLines(seen))), seen)
	}
}

func TestTheClientIsNeverDowngraded(t *testing.T) {
	for installed, want := range map[string]string{"": "5:28.1.1-1", "5:27.5.1-1": "5:28.1.1-1", "5:29.1.3-1": "5:29.1.3-1"} {
		found := ParseInstallation(host.ParseLines("os-id debian\npackage docker-ce-cli " + installed))
		assert.Equal(t, "docker-ce=5:28.1.1-1 docker-ce-cli="+want+" containerd.io", packagePlan{engine: ceEngine}.arguments(found, "5:28.1.1-1"))
	}
}

func TestReleasesWithoutADockerThatRKEAcceptsAreRefusedUpFront(t *testing.T) {
	const ubuntu, rhel = "os-id ubuntu\nos-version ", "os-id rhel\nos-like fedora\nos-version "
	for _, c := range []struct {
		seen, source, version string
		ignore, refused       bool
	}{
		{seen: ubuntu + "25.10", refused: true}, {seen: ubuntu + "26.04", refused: true}, {seen: ubuntu + "28.04", refused: true},
		{seen: rhel + "10.1", refused: true}, {seen: "os-id fedora\nos-version 43", refused: true},
		{seen: ubuntu + "24.04", version: "20.10", refused: true}, {seen: rhel + "10.1", version: "28.1", ignore: true, refused: true},
		{seen: ubuntu + "24.04", source: config.DockerDistro, refused: true},

		{seen: ubuntu + "24.04"}, {seen: ubuntu + "25.04"}, {seen: rhel + "9.6"}, {seen: "os-id debian\nos-version 13"},
		{seen: ubuntu + "26.04", ignore: true}, {seen: ubuntu + "26.04\ndockerd 28.1.1"},
		{seen: "os-id debian\nos-version 13", source: config.DockerDistro},
	} {
		spec := testSpec()
		spec.Config.Source, spec.Config.Version, spec.IgnoreVersion = c.source, c.version, c.ignore
		err := spec.Refusal(ParseInstallation(host.ParseLines(c.seen)))
		if assert.Equal(t, c.refused, err != nil, "%+v: %v", c, err) && c.refused {
			assert.Contains(t, fail.HintOf(err), "provider: rke2")
		}
	}
}

func TestOnlyTheDistributionsCurrentDockerIsPatched(t *testing.T) {
	spec := testSpec()
	spec.Accepted = append(spec.Accepted, "24.0.x")
	_, err := spec.choose("docker.io", []string{"29.1.3-0ubuntu3~24.04.2", "24.0.7-0ubuntu4"})
	require.ErrorContains(t, err, "29.1.3")
	assert.Contains(t, fail.HintOf(err), "docker-ce")

	spec.IgnoreVersion = true
	chosen, err := spec.choose("docker.io", []string{"28.2.2-0ubuntu1~24.04.1", "24.0.7-0ubuntu4"})
	require.NoError(t, err)
	assert.Equal(t, "28.2.2-0ubuntu1~24.04.1", chosen)
}

func TestTheLimitOfOpenFilesIsSetWhereContainerdLowersIt(t *testing.T) {
	const (
		debian    = "os-id debian\nmax-open-files 1073741816\n"
		installed = debian + "dockerd 27.5.1\npackage docker-ce 5:27.5.1-1\ndocker-unit ActiveState active\ncontainerd-unit LoadState=loaded\n"
		low, high = "containerd-unit LimitNOFILESoft=1024\n", "containerd-unit LimitNOFILESoft=infinity\n"
	)
	limit := func(files int) string {
		return fmt.Sprintf(`{"nofile":{"Hard":%d,"Name":"nofile","Soft":%[1]d}}`, files)
	}
	for name, c := range map[string]struct{ seen, version, want string }{
		"a new node":                      {seen: debian, want: limit(524288)},
		"a node that is a container":      {seen: "os-id debian\nmax-open-files 65536", want: limit(65536)},
		"a node with the new containerd":  {seen: installed + low, want: limit(524288)},
		"an upgrade, which brings it":     {seen: installed + high, version: "28.1", want: limit(524288)},
		"no restart for an old one":       {seen: installed + high, want: "null"},
		"a flag, which a key would clash": {seen: installed + low + "docker-arguments dockerd --default-ulimit nofile=1:2", want: "null"},
		"Amazon's package has that flag":  {seen: "os-id amzn\nos-like fedora\nmax-open-files 1048576", want: "null"},
	} {
		spec := testSpec()
		spec.Config.Version = c.version
		plan, err := spec.planDaemon(ParseInstallation(host.ParseLines(c.seen)))
		require.NoError(t, err)
		assert.Equal(t, c.want, compact(plan.settings["default-ulimits"]), name)
	}
}

func TestANodeIsDrainedForAnythingButAPatch(t *testing.T) {
	for _, c := range []struct {
		running, installed, wanted string
		drains                     bool
	}{
		{"27.5.1", "27.5.1", "28.1", true}, {"28.0.4", "28.0.4", "28.1.1", true}, {"27.5.1", "28.1.1", "28.1", true},
		{"28.1.0", "28.1.0", "28.1.1", false}, {"28.1.0", "28.1.1", "", false}, {"", "27.5.1", "28.1", false},
	} {
		s := Step{Spec: testSpec()}
		s.Spec.Config.Version = c.wanted
		state := State{Installation: ParseInstallation(host.ParseLines("os-id debian\ndockerd " + c.installed + "\npackage docker-ce " + c.installed))}
		if state.running = c.running != ""; state.running {
			state.info = &daemonInfo{ServerVersion: c.running}
		}
		p, err := s.plan(state)
		require.NoError(t, err)
		assert.Equal(t, c.drains, p.changesSeries, "%+v", c)
	}
}
