package oracle

import (
	"testing"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

func TestAMachineReadsBackAsItIsSpelled(t *testing.T) {
	arm := map[string]bool{"VM.Standard.A1.Flex": true, "VM.Standard.A2.Flex": true, "BM.Standard.A1.160": true, "BM.GPU.GB200.4": true,
		"VM.Standard3.Flex": false, "VM.GPU.A10.1": false, "BM.GPU.A100-v2.8": false, "VM.Standard.AMD.Generic": false, "VM.Standard.x86_64.Generic": false}
	rapid.Check(t, func(t *rapid.T) {
		for shape, isArm := range arm {
			m := machine{shape: shape}
			if m.isFlexible() {
				m.ocpus, m.gigabytes = rapid.IntRange(1, 200).Draw(t, "ocpus"), rapid.IntRange(1, 2000).Draw(t, "gigabytes")
			}
			parsed, ok := parseMachine(m.String())
			require.Equal(t, []any{m, true, isArm}, []any{parsed, ok, m.isArm()})
		}
	})
}

func TestTaintsReadBackWhateverTheKubeletHadBefore(t *testing.T) {
	taint := rapid.Custom(func(t *rapid.T) config.Taint {
		return config.Taint{Key: rapid.StringMatching(`([a-z]+\.io/)?[a-z][a-z-]{0,8}`).Draw(t, "key"),
			Value: rapid.StringMatching(`[a-zA-Z0-9_.-]{0,6}`).Draw(t, "value"), Effect: rapid.SampledFrom([]string{"NoSchedule", "NoExecute"}).Draw(t, "effect")}
	})
	rapid.Check(t, func(t *rapid.T) {
		taints := rapid.SliceOfDistinct(taint, config.Taint.String).Draw(t, "taints")
		old := rapid.SampledFrom([]string{"", "--register-with-taints=a=b:NoSchedule", `--register-with-taints "a:NoExecute,b:NoExecute"`}).Draw(t, "old")
		metadata := withTaints(map[string]string{kubeletArgsKey: "--v=4 " + old + " --max-pods=50"}, taints)
		require.ElementsMatch(t, taints, taintsOf(oke.NodePool{NodeMetadata: metadata}))
		require.Regexp(t, `^--v=4 +--max-pods=50`, metadata[kubeletArgsKey])
	})
}

func TestAnUpgradeKeepsThePoolsSystem(t *testing.T) {
	named := func(names ...string) []image {
		var sources []oke.NodeSourceOption
		for _, name := range names {
			sources = append(sources, oke.NodeSourceViaImageOption{SourceName: &name, ImageId: &name})
		}
		return parseImages(sources...)
	}
	const eight, nine = "Oracle-Linux-8.10-2025.09.16-0-OKE-1.32.1-1330", "Oracle-Linux-9.6-2025.09.16-0-OKE-1.32.1-1331"
	offered := named(eight, nine, "Oracle-Linux-8.10-2025.10.01-0-OKE-1.32.10-1400", "Oracle-Linux-9.6-2025.10.01-0")
	for current, want := range map[string]string{
		"Oracle-Linux-8.9-2024.01.26-0-OKE-1.31.1-679":       eight,
		"Oracle-Linux-7.9-2024.01.26-0-OKE-1.31.1-679":       nine,
		"Canonical-Ubuntu-22.04-2024.01.26-0-OKE-1.31.1-679": "",
	} {
		got, err := pickImage(offered, machine{shape: "VM.Standard2.2"}, "1.32.1", named(current)[0])
		require.Equal(t, []any{want, want == ""}, []any{got, err != nil}, current)
	}
}

func TestAPoolIsNotAtRestUntilItsNodesAre(t *testing.T) {
	active, starting := oke.Node{LifecycleState: oke.NodeLifecycleStateActive}, oke.Node{LifecycleState: oke.NodeLifecycleStateCreating}
	failed := oke.Node{LifecycleState: oke.NodeLifecycleStateCreating, NodeError: &oke.NodeError{Message: new("Out of host capacity.")}}
	for want, nodes := range map[string][][]oke.Node{
		"ACTIVE":                         {{active, active}},
		"nodes are starting or stopping": {{active}, {active, starting}},
		"ACTIVE: Out of host capacity.":  {{active, failed}},
	} {
		for _, nodes := range nodes {
			pool := oke.NodePool{LifecycleState: oke.NodePoolLifecycleStateActive, Nodes: nodes, NodeConfigDetails: &oke.NodePoolNodeConfigDetails{Size: new(2)}}
			require.Equal(t, want, poolStatus(t.Context(), pool).Detail)
		}
	}
}
