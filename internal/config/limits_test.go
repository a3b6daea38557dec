package config_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// fill repeats unit until the text is just within limit.
func fill(start, unit, end string, limit int) string {
	return start + strings.Repeat(unit, (limit-len(start)-len(end))/len(unit)) + end
}

type oversized struct {
	input run
	want  string
}

func oversizedInputs() map[string]oversized {
	bomb := "a0: &a0 [x, x]\n"
	for i := range 40 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	const yaml, hcl, json = tree.MaxYAMLBytes, tree.MaxHCLBytes, tree.MaxJSONBytes
	return map[string]oversized{
		"YAML size":        {file(strings.Repeat("#", yaml+1)), "limit of 256 KiB"},
		"YAML brackets":    {file(fill("", "[", "", yaml)), "limit of 64 levels"},
		"YAML dashes":      {file(fill("", "- ", "", yaml)), "limit of 64 levels"},
		"YAML 65 levels":   {file(strings.Repeat("[", 66) + strings.Repeat("]", 66)), "limit of 64 levels"},
		"YAML values":      {file(fill("{", "a,", "}", yaml)), "limit of 100000 values"},
		"YAML alias bomb":  {file(bomb), "limit of 100000 values"},
		"YAML alias cycle": {file("a: &a {<<: *a}"), "limit of 64 levels"},
		"YAML alias text":  {file("a: &a " + strings.Repeat("x", yaml/2) + "\nb: [" + strings.Repeat("*a,", 100) + "]"), "limit of 8 MiB"},
		"unknown keys":     {file(numbered("k%d: 1\n", 20_000)), "unknown key"},
		"clusters":         {file("clusters:\n" + numbered("  c%d: {nodes: a.test}\n", 1001)), "limit of 1000 clusters"},
		"fleets":           {file("clusters:\n" + numbered("  f%d: {provider: sky, count: 898, output_dir: d%[1]d}\n", 1000)), "limit of 1000 clusters"},
		"bulky fleet":      {oneCluster("provider: sky", "count: 898", "cert_manager: {values: {a: ["+strings.Repeat("1,", 20_000)+"]}}"), "limit of 1000000 values"},
		"bulky defaults": {file("defaults: {providers: {linode: {cert_manager: {values: {" + numbered("k%d: 1,", 10_000) + "}}}}}\n" +
			"environments: {prod: {clusters: {" + numbered("c%d: {cert_manager: {values: {a: 1}}},", 1000) + "}}}"), "limit of 1000000 values"},
		"mistakes by alias": {file("clusters:\n  a: &a {" + numbered("k%d: 1,", 90) + "provider: sky}\n" + numbered("  c%d: *a\n", 500)), "unknown key"},
		"nodes":             {oneCluster("nodes: " + numbered("n%d.test,", 501)), "limit of 500 nodes"},
		"nodes by alias": {file("clusters:\n  a: &a {nodes: " + strings.Repeat("a ", 1999) + "}\n" + numbered("  c%d: *a\n", 199)),
			"limit of 500 nodes"},
		"list items":       {oneCluster(fill("nodes: ", "a,", "", yaml-100)), "limit of 2000 items"},
		"names":            {oneNode("certificate:", "  dns_names: "+numbered("n%d.test,", 201)), "limit of 200 names"},
		"jump hosts":       {oneNode("ssh:", "  proxy_jump: "+numbered("j%d,", 11)), "limit of 10 jump hosts"},
		"HCL size":         {tfvars(strings.Repeat("#", hcl+1)), "limit of 64 KiB"},
		"HCL brackets":     {tfvars(fill("a = ", "[", "", hcl)), "limit of 64 levels"},
		"HCL mismatched":   {tfvars(fill("a = ", "[}", "", hcl)), "not valid tfvars"},
		"HCL parentheses":  {tfvars(fill("a = ", "(", "", hcl)), "an expression"},
		"HCL operators":    {tfvars(fill("a = ", "-", "1", hcl)), "an expression"},
		"HCL sums":         {tfvars(fill("a = ", "1+", "1", hcl)), "an expression"},
		"HCL templates":    {tfvars(fill("a = ", `"${`, "", hcl)), "an expression"},
		"HCL loop":         {tfvars("a = [for a in [1, 2] : [for b in [1, 2] : b]]"), "an expression"},
		"HCL values":       {tfvars(fill("node_ips = [", "1,", "]", hcl)), "limit of 2000 items"},
		"HCL heredoc":      {tfvars(fill("node_ips = <<E\n", "a\n", "E\n", hcl)), "limit of"},
		"HCL dollars":      {tfvars(fill(`node_ips = "`, "$ ", `"`, hcl)), "limit of"},
		"HCL long strings": {tfvars(numbered(`a%d = "`+strings.Repeat("$ ", 499)+"\"\n", 62)), "no nodes are given"},
		"JSON size":        {terraform(strings.Repeat(" ", json+1)), "limit of 4096 KiB"},
		"JSON brackets":    {terraform(fill("", "[", "", json)), "limit of 64 levels"},
		"JSON values":      {terraform(fill("[", "1,", "1]", json)), "limit of 100000 values"},
		"JSON text":        {terraform(fill(`"`, "a,", `"`, json)), "limit of 2000 items"},
	}
}

// The bytes allocated in all are an upper bound on the peak, and unlike time they do not depend on the machine.
func TestOversizedInputIsRefusedCheaply(t *testing.T) {
	for name, test := range oversizedInputs() {
		t.Run(name, func(t *testing.T) {
			in, process := test.input.prepare(t)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := config.Load(in, process)
			runtime.ReadMemStats(&after)
			problems := messages(t, err)
			require.Contains(t, problems[0], test.want)
			require.LessOrEqual(t, len(problems), tree.MaxProblems)
			require.Less(t, (after.TotalAlloc-before.TotalAlloc)>>20, uint64(190), "MiB allocated")
		})
	}
}

func TestInputAtTheLimitsLoads(t *testing.T) {
	require.Len(t, oneCluster("nodes: "+numbered("n%d.test,", 500)).cluster(t).Nodes, 500)
	require.Len(t, file("clusters:\n"+numbered("  c%d: {nodes: n%[1]d.test}\n", 200)).load(t).Clusters, 200)
}

func BenchmarkRefusal(b *testing.B) {
	inputs := oversizedInputs()
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				inputs[name].input.problems(b)
			}
		})
	}
}
