package check

import (
	"bytes"
	"cmp"
	"strings"
)

// The first parts of the fixes for a node that is not ours.
const (
	StateFix = "If the cluster is yours, name the folder that holds its .bootstrap with --working-dir, " +
		"or run `bootstrap state pull`. If another tool has built it, use `bootstrap adopt`. "
	AddressFix = "Check the node's address and the working directory. "
)

const wipeFix = "To give the node to a new cluster, rebuild it, or wipe it with `bootstrap node reset`."

// judgeClass decides whose the node is.
func (s Step) judgeClass(v *Verdict, f *Facts) Class {
	noun := cmp.Or(s.Engine.Noun, "a cluster")
	switch found := bytes.TrimSpace(f.Identity); {
	case f.sudoErr != nil:
		return Unknown
	case len(found) > 0 && bytes.Equal(found, bytes.TrimSpace(s.Identity)):
		return Ours
	case len(found) > 0 && s.Identity == nil:
		v.Add("ownership", Error, StateFix+wipeFix, "it belongs to %s of which there is no state here", noun)
	case len(found) > 0:
		_, bare, _ := strings.Cut(noun, " ")
		v.Add("ownership", Error, AddressFix+wipeFix, "it belongs to another %s", bare)
	case s.Engine.Classify != nil:
		return s.Engine.Classify(v, f, s.Identity)
	case f.Seen.Has("kube-ca"):
		v.Add("ownership", Error, wipeFix, "it belongs to a cluster of another engine")
	default:
		return JudgeRemains(v, f, wipeFix)
	}
	return Foreign
}

// JudgeRemains classifies a node that no cluster claims.
func JudgeRemains(v *Verdict, f *Facts, fix string) Class {
	if !f.Seen.Has("leftover") {
		return Clean
	}
	v.Add("ownership", Error, fix, "it holds remains of a cluster: %s", strings.Join(f.Seen["leftover"], ", "))
	return Foreign
}
