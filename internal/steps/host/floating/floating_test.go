package floating

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/step/steptest"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/check"
)

const address = "10.0.0.100"

func node(name string, roles ...string) host.Node {
	return host.Node{Node: config.Node{Name: name, Roles: roles}}
}

func server(name string) host.Node { return node(name, config.RoleControlPlane, config.RoleWorker) }

func TestCandidatesServeBoth(t *testing.T) {
	s := Spec{Address: address, IngressPort: 443, Nodes: []host.Node{node("a", config.RoleControlPlane), node("b", config.RoleWorker)}}
	require.ErrorContains(t, s.Validate(), "both the roles")
	s.IngressPort = 0
	require.Equal(t, s.Nodes[:1], s.Candidates())
	s.IngressPort, s.Nodes = 443, append(s.Nodes, server("c"))
	require.Equal(t, s.Nodes[2:], s.Candidates())
}

func TestThePlaceIsOnTheAddressesNetwork(t *testing.T) {
	for seen, want := range map[string]string{
		"address eth0 192.0.2.5/24\naddress ens4 10.0.0.5/24":    "ens4 10.0.0.5/24",
		"address eth0 10.0.0.100/32\naddress eth0 10.0.0.5/16":   "eth0 10.0.0.5/16",
		"address eth0 192.0.2.5/24\naddress docker0 10.0.0.1/16": "none of the node's networks: it has 192.0.2.5/24 on eth0",
		"address eth0 10.0.0.5/32\naddress eth0 10.0.0.100/32":   "none of the node's networks",
		"address eth0 10.0.0.101/30":                             "first or last",
		"address eth0;reboot 10.0.0.5/24":                        "cannot be given the interface",
	} {
		place, err := placeOn(server("a"), host.ParseLines(seen), address)
		got := place.Device + " " + place.Prefix.String()
		if err != nil {
			got = err.Error()
		}
		require.Contains(t, got, want, seen)
	}
}

// applied is a machine as it is after its work.
func applied(w work, address string) machine {
	text := "ActiveState active\nUnitFileState enabled\nfloating-address " + address + "\n"
	for _, f := range append(w.wanted, file{loadedFile, 0o644, w.wanted[1].text}) {
		text += fmt.Sprintf("file %s %o %s\n", f.path, f.mode, base64.StdEncoding.EncodeToString([]byte(f.text)))
	}
	m := machine{w.Node, host.ParseLines(text)}
	m.seen["address"] = w.seen["address"]
	return m
}

func TestNeitherTheOrderOfNodesNorTheHolderChangesAFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var fresh State
		for _, n := range rapid.SliceOfNDistinct(rapid.IntRange(1, 99), 1, 7, rapid.ID).Draw(t, "nodes") {
			fresh.machines = append(fresh.machines, machine{server(strconv.Itoa(n)), host.ParseLines(fmt.Sprintf("address eth0 10.0.0.%d/24", n))})
		}
		s := Setup{Spec: Spec{Address: address, IngressPort: 443}}
		_, all, err := s.plan(fresh)
		require.NoError(t, err)
		require.Len(t, all, len(fresh.machines))
		var after State
		priorities := map[string]bool{}
		for _, w := range rapid.Permutation(all).Draw(t, "order") {
			after.machines = append(after.machines, applied(w, address))
			priorities[regexp.MustCompile(`priority \d+`).FindString(w.wanted[1].text)] = true
		}
		require.Len(t, priorities, len(all))
		holder := after.machines[0].seen
		holder["address"] = rapid.Permutation(append(holder["address"], "eth0 "+address+"/32")).Draw(t, "addresses")
		diff, err := s.Diff(after)
		require.NoError(t, err)
		require.Empty(t, diff.Changes)

		s.Address = rapid.SampledFrom([]string{"", "10.0.0.200"}).Draw(t, "next")
		diff, _ = s.Diff(after)
		require.Len(t, step.Results{{Outcome: step.Pending, Changes: diff.Changes}}.NeedingConfirmation()[0].Changes, len(all))
		s.Keep = true
		diff, _ = s.Diff(after)
		require.Empty(t, diff.Changes, "a follow-up keeps what the nodes have")
		diff, _ = s.Diff(fresh)
		require.Empty(t, diff.Changes, "a restored copy starts nothing")
	})
}

func TestWhatIsNotOursIsRefused(t *testing.T) {
	for seen, want := range map[string]string{
		"file " + configFile + " 644 " + base64.StdEncoding.EncodeToString([]byte("mine")): "did not write " + configFile,
		"os-id debian\nfloating-dormant-config":                                            "would start it",
		"floating-format 2":                                                                "format version 2",
	} {
		_, err := Setup{Spec: Spec{Address: address}}.Diff(State{[]machine{{server("a"), host.ParseLines("address eth0 10.0.0.5/24\n" + seen)}}})
		require.ErrorContains(t, err, want)
	}
}

// These nodes have no connection, so a request would panic.
func TestAClusterThatNeverHadOneAsksNoNode(t *testing.T) {
	checks := &Checks{Spec: Spec{Nodes: []host.Node{server("a")}}}
	require.Empty(t, checks.judge(t.Context(), []*check.Facts{{Node: server("a"), Seen: host.Lines{}}}))
	require.Equal(t, step.Unchanged, steptest.Apply(t, step.New(Setup{Spec: checks.Spec, Checks: checks})).Outcome)
}

func TestOneHolderCountsOnlyOnceTheOthersHaveHadTheirChance(t *testing.T) {
	const setUp = "ActiveState active\nfloating-address " + address + "\n"
	holder := machine{server("a"), host.ParseLines(setUp + "verdict serving 60 ok\naddress eth0 " + address + "/32")}
	for other, want := range map[string]string{
		"":                              "settle on b (b: its keepalived has not run the health check)",
		"verdict serving 2 ok":          "settle on b",
		"verdict serving 2 it is down":  "settle on b (b: it is down)",
		"verdict serving 60 it is down": "[b cannot hold the floating address: it is down]",
		"verdict serving 60 ok":         "done []",
	} {
		diff, err := Verify{}.Diff(judge(address, []machine{holder, {server("b"), host.ParseLines(setUp + other)}}, nil))
		require.NoError(t, err)
		require.Contains(t, cmp.Or(diff.Waiting, fmt.Sprint("done ", diff.Warnings)), want)
	}
}
