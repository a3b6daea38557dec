package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

// A Report is the result of all checks.
type Report struct {
	Nodes    []NodeReport `json:"nodes"`
	Findings []Finding    `json:"findings"`
	// Ports is the table of connections between nodes.
	Ports []Probe `json:"ports"`
}

// A NodeReport describes one node. Only Name and Class are set for one that cannot be reached.
type NodeReport struct {
	Name           string `json:"name"`
	Class          Class  `json:"class"`
	ClusterAddress string `json:"cluster_address,omitempty"`
	OS             string `json:"os,omitempty"`
	Arch           string `json:"arch,omitempty"`
	CPUs           int64  `json:"cpus,omitempty"`
	MemoryBytes    int64  `json:"memory_bytes,omitempty"`
	// ClockOffsetSeconds is positive when the node is ahead of this machine.
	ClockOffsetSeconds float64 `json:"clock_offset_seconds"`
}

// A Class says whose a node is.
type Class string

// The classes of a node.
const (
	Clean   Class = "clean"
	Ours    Class = "ours"
	Foreign Class = "foreign"
	// Unknown is a node that could not be read as root.
	Unknown Class = "unknown"
)

// A Severity says what a Finding means for a run.
type Severity string

// The severities. An error stops `up`, and info is something that `up` sets right by itself.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// A Finding is one problem and its fix.
type Finding struct {
	// Node is empty for a finding about the whole cluster.
	Node string `json:"node,omitempty"`
	// Check is one of the ids in docs/hosts.md.
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix"`
}

// String returns the node and the message.
func (f Finding) String() string {
	if f.Node == "" {
		return f.Message
	}
	return f.Node + ": " + f.Message
}

// With returns the findings of one severity.
func (r Report) With(severity Severity) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Severity != severity })
}

// Warnings returns each warning once, after all the nodes that have it.
func (r Report) Warnings() (warnings []string) {
	var distinct []Finding
	nodes := map[Finding][]string{}
	for _, f := range r.With(Warning) {
		node := f.Node
		if f.Node = ""; nodes[f] == nil {
			distinct = append(distinct, f)
		}
		nodes[f] = append(nodes[f], node)
	}
	for _, f := range distinct {
		f.Node = strings.Join(nodes[f], ", ")
		warnings = append(warnings, f.String()+". "+f.Fix)
	}
	return warnings
}

// Err joins the errors, each with its fix as the hint. None of them is transient.
func (r Report) Err() error {
	var errs []error
	for _, f := range r.With(Error) {
		errs = append(errs, fail.Hint(errors.New(f.String()), "%s", f.Fix))
	}
	return errors.Join(errs...)
}

// A Verdict collects the findings about one node, or about the cluster.
type Verdict struct {
	node     string
	findings []Finding
}

// Add adds a finding.
func (v *Verdict) Add(check string, severity Severity, fix, format string, args ...any) {
	v.findings = append(v.findings, Finding{v.node, check, severity, fmt.Sprintf(format, args...), fix})
}

// Refuse adds each error in err, which may be nil.
func (v *Verdict) Refuse(check string, err error) {
	for _, one := range fail.Split(err) {
		v.Add(check, Error, cmp.Or(fail.HintOf(one), "Check that `ssh` and `sudo` work on this node."), "%v", one)
	}
}
