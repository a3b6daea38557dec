package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// This file reads the task pages, and compares what they show with what a command has printed. manual_test.go runs them.

const (
	taskPages = "../docs/tasks"
	// leftOut stands for lines that a page leaves out, or within a line for a part of it.
	leftOut = "…"
)

// An instruction is a command of a console block, or else a YAML block.
type instruction struct {
	line    int
	command string
	shown   []string
	code    int // what `$ echo $?` shows after it
	yaml    string
}

func readPage(text string) (all []instruction, err error) {
	const outside = "outside"
	block, first := outside, 0
	for i, line := range strings.Split(text, "\n") {
		language, isFence := strings.CutPrefix(line, "```")
		command, isCommand := strings.CutPrefix(line, "$ ")
		last := len(all) - 1
		switch {
		case isFence && block != outside:
			block = outside
		case isFence:
			if block, first = language, len(all); block == "yaml" {
				all = append(all, instruction{line: i + 1})
			}
		case block == "yaml":
			all[last].yaml += line + "\n"
		case block != "console":
		case isCommand:
			all = append(all, instruction{line: i + 1, command: command})
		case last < first:
			return nil, fmt.Errorf("line %d: output comes before any command", i+1)
		case strings.HasSuffix(all[last].command, `\`):
			all[last].command += "\n" + line
		default:
			all[last].shown = append(all[last].shown, line)
		}
	}
	for i := len(all) - 1; i > 0; i-- {
		if all[i].command == "echo $?" {
			if all[i-1].code, err = strconv.Atoi(strings.Join(all[i].shown, "\n")); err != nil {
				return nil, fmt.Errorf("line %d: an exit code has to follow: %w", all[i].line, err)
			}
			all = slices.Delete(all, i, i+1)
		}
	}
	return all, nil
}

// varying matches what differs between two runs: hashes and keys, and then sizes, times and other numbers.
var varying = regexp.MustCompile(`SHA256:[\w+/]{43}|\b(?:[0-9A-Fa-f]{2}:){7,}[0-9A-Fa-f]{2}\b|\b[0-9a-f]{8,}\b|` +
	`[\d.]+ ?(?:[kKMG]i?)?B\b|[-+]?(?:\d+(?:\.\d+)?(?:ms|[dhms]))+\b|\d+`)

func masked(line string) string {
	return strings.Join(strings.Fields(varying.ReplaceAllString(line, "#")), " ")
}

// differences lists where a page's lines are not what was printed. Their order is free, since steps run side by side.
func differences(shown []string, printed string) (found []string) {
	rest := slices.DeleteFunc(strings.Split(printed, "\n"), func(line string) bool { return masked(line) == "" })
	// A line with a gap goes last, so that it cannot take the match of a whole one.
	shown = slices.Clone(shown)
	slices.SortStableFunc(shown, func(a, b string) int { return strings.Count(a, leftOut) - strings.Count(b, leftOut) })
	partial := false
	for _, line := range shown {
		want := masked(line)
		if want == "" || want == leftOut {
			partial = partial || want == leftOut
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want), leftOut, ".*") + "$")
		if at := slices.IndexFunc(rest, func(line string) bool { return pattern.MatchString(masked(line)) }); at >= 0 {
			rest = slices.Delete(rest, at, at+1)
		} else {
			found = append(found, "not printed: "+line)
		}
	}
	if partial {
		return found
	}
	for _, line := range rest {
		found = append(found, "not shown: "+line)
	}
	return found
}

// edited is a file after a reader has put a block's keys into it: `state` and `clusters` at the top, and any other under the cluster mgmt.
func edited(file, block string) (string, error) {
	if !strings.HasPrefix(block, "state:") && !strings.HasPrefix(block, "clusters:") {
		block = "clusters:\n  mgmt:\n    " + strings.ReplaceAll(block, "\n", "\n    ")
	}
	var into, from yaml.Node
	if err := yaml.Unmarshal([]byte(file), &into); err != nil {
		return "", err
	}
	if err := yaml.Unmarshal([]byte(block), &from); err != nil {
		return "", err
	}
	mergeKeys(into.Content[0], from.Content[0])
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(&into)
	return text.String(), err
}

func mergeKeys(into, from *yaml.Node) {
	if into.Kind != yaml.MappingNode || from.Kind != yaml.MappingNode {
		*into = *from
		return
	}
next:
	for pair := range slices.Chunk(from.Content, 2) {
		for old := range slices.Chunk(into.Content, 2) {
			if old[0].Value == pair[0].Value {
				mergeKeys(old[1], pair[1])
				continue next
			}
		}
		into.Content = append(into.Content, pair...)
	}
}

func TestAPageIsReadAsInstructions(t *testing.T) {
	page := strings.ReplaceAll("$ prose\n~console\n$ a \\\n  b\none\n…\n$ echo $?\n2\n$ c\n~\n~text\n$ not run\n~\n~yaml\nkey: 1\n~\n", "~", "```")
	all, err := readPage(page)
	require.NoError(t, err)
	require.Equal(t, []instruction{
		{line: 3, command: "a \\\n  b", shown: []string{"one", "…"}, code: 2}, {line: 9, command: "c"}, {line: 14, yaml: "key: 1\n"},
	}, all)
	for _, bad := range []string{"~console\n$ a\n~\n~console\noutput\n~", "~console\n$ a\n$ echo $?\n~"} {
		_, err := readPage(strings.ReplaceAll(bad, "~", "```"))
		require.Error(t, err, bad)
	}
}

func TestShownOutputIsComparedWithThePrinted(t *testing.T) {
	for _, c := range []struct{ shown, printed, want string }{
		{"done in 1m2s, 3.1 MB", "  done   in 950ms, 812 kB\r\n\n", ""},
		{"mgmt-2026-01-31T020000-12345678-manual", "mgmt-2027-02-01T130509-0a1b2c3d-manual", ""},
		{"CA 0A:1B:2C:3D:4E:5F:60:71", "CA FF:EE:DD:CC:BB:AA:99:88", ""},
		{"SHA256:" + strings.Repeat("a", 43), "SHA256:+" + strings.Repeat("Z", 42), ""},
		{"clock -0.0s", "clock +0.1s", ""},
		{"b\na", "a\nb", ""},
		{"a\n…", "a\nb\nc", ""},
		{"user … ends\nuser x ends", "user x ends\nuser y ends", ""},
		{"", "", ""},
		{"", "surprise", "not shown: surprise"},
		{"a", "a\nb", "not shown: b"},
		{"a\na\n…", "a\nb", "not printed: a"},
		{"node 1 Ready\n…", "node 1 NotReady", "not printed: node 1 Ready"},
		{"Ready\n…", "Ready, cordoned", "not printed: Ready"},
		{"a.c\n…", "abc", "not printed: a.c"},
		{"user … ends", "user x ends\nmore", "not shown: more"},
	} {
		require.Equal(t, c.want, strings.Join(differences(strings.Split(c.shown, "\n"), c.printed), "; "), "%+v", c)
	}
}

func TestABlockIsMergedIntoTheFile(t *testing.T) {
	file, err := edited("state: {url: a, recipients: [b, c]}\nclusters:\n  mgmt:\n    rancher: {version: 1.30} # kept\n", "state: {recipients: [b]}\n")
	require.NoError(t, err)
	file, err = edited(file, "backups:\n  keep: 3\n")
	require.NoError(t, err)
	require.Equal(t, "state: {url: a, recipients: [b]}\nclusters:\n  mgmt:\n    rancher: {version: 1.30} # kept\n    backups:\n      keep: 3\n", file)
	file, err = edited("clusters: {old: {nodes: a}}\n", "clusters:\n  mgmt: {nodes: b}\n")
	require.NoError(t, err)
	require.Equal(t, "clusters: {old: {nodes: a}, mgmt: {nodes: b}}\n", file)
}

// story lists the pages about the cluster mgmt, in the order in which they build on each other.
var story = []string{"first-cluster", "production", "team", "upgrade", "backup", "someone-leaves"}

const leavingRKE1 = "leave-rke1"

func instructionsOf(t *testing.T, page string) []instruction {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(taskPages, page+".md"))
	require.NoError(t, err)
	all, err := readPage(string(text))
	require.NoError(t, err, page)
	require.NotEmpty(t, all, page)
	return all
}

func TestEveryTaskPageIsRun(t *testing.T) {
	pages, err := os.ReadDir(taskPages)
	require.NoError(t, err)
	for _, page := range pages {
		name := strings.TrimSuffix(page.Name(), ".md")
		require.Contains(t, append([]string{leavingRKE1}, story...), name)
		instructionsOf(t, name)
	}
}
