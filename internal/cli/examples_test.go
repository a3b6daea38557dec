package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/shlex"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	certutil "k8s.io/client-go/util/cert"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
)

var (
	// invocation matches the program's arguments, up to whatever the shell does next.
	invocation = regexp.MustCompile(`(?m)(?:^[ \t$]*|[|&;] +|\$\()(?:\S*bin/|\w+=\S+ )?bootstrap +([^|&;<>#)\n]+)`)
	fenced     = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```")
	indented   = regexp.MustCompile(`(?m)(?:\A|\n\n)((?:    .*\n)+)`)
	// prompted leaves out a console block's output.
	prompted = regexp.MustCompile(`(?m)^\$ (?:.*\\\n)*.*\n`)
	// inline leaves out headings, which quote messages.
	inline  = regexp.MustCompile("`(bootstrap [^`]+)`")
	heading = regexp.MustCompile(`(?m)^#.*`)
)

func invocations(t *testing.T, script string) (all [][]string) {
	for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1) {
		args, err := shlex.Split(match[1])
		require.NoError(t, err, match[0])
		all = append(all, args)
	}
	return all
}

// parse does what cobra does before it runs a command, and loads the input if that is all in flags.
func parse(t *testing.T, args []string) (*cobra.Command, error) {
	a := &app{}
	command, rest, err := a.rootCommand().Find(args)
	if err == nil {
		command.InitDefaultHelpFlag()
		err = command.ParseFlags(rest)
	}
	if err == nil {
		err = errors.Join(command.ValidateArgs(command.Flags().Args()), command.ValidateRequiredFlags(), command.ValidateFlagGroups())
	}
	if err == nil && command.Flags().Changed("node-ips") && !command.Flags().Changed("config") {
		_, err = config.Load(&a.Input, config.Process{LookupEnv: anyVariable, Dir: t.TempDir(), Providers: registry.Rules()})
	}
	return command, err
}

// anyVariable sets every variable that an example may refer to, and none of bootstrap's own.
func anyVariable(name string) (string, bool) {
	if strings.HasPrefix(name, "BOOTSTRAP_") {
		return "", false
	}
	return "http://value.example.test", true
}

// parseMention is parse for a sentence, which may leave out arguments and a flag's value.
func parseMention(args []string) error {
	if args[0] == "COMMAND" {
		return nil
	}
	command, rest, err := new(app).rootCommand().Find(args)
	if err != nil {
		return err
	}
	command.InitDefaultHelpFlag()
	if err := command.ParseFlags(rest); err != nil {
		if _, lacksValue := errors.AsType[*pflag.ValueRequiredError](err); !lacksValue {
			return err
		}
	}
	if given := command.Flags().Args(); len(given) > 0 {
		return command.ValidateArgs(given)
	}
	return nil
}

func TestTheChecksOfExamplesCanFail(t *testing.T) {
	for _, line := range []string{"bootstrap pln", "x | bootstrap up --node-ip a", "bootstrap node delete a", "bootstrap restore", "bootstrap up --node-ips a --docker-source b"} {
		_, err := parse(t, invocations(t, line)[0])
		assert.Error(t, err, line)
	}
	assert.Error(t, parseMention([]string{"state", "push"}))
	assert.Error(t, parseMention([]string{"up", "--force"}))
	assert.Contains(t, validateExample(t, "rke: {networks: {}}"), "networks")
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for commands := []*cobra.Command{new(app).rootCommand()}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		path, shown := commands[0].CommandPath(), false
		for _, args := range invocations(t, commands[0].Example) {
			command, err := parse(t, args)
			assert.NoError(t, err, "%s: %v", path, args)
			shown = shown || strings.HasPrefix(command.CommandPath()+" ", path+" ")
		}
		assert.True(t, shown || commands[0].IsAdditionalHelpTopicCommand(), "%s has no example of itself", path)
	}
}

// pages returns the README and the manual, by path.
func pages(t *testing.T) map[string]string {
	paths := []string{"../../README.md"}
	require.NoError(t, filepath.WalkDir("../../docs", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			paths = append(paths, path)
		}
		return err
	}))
	all := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		all[strings.TrimPrefix(path, "../../")] = string(text)
	}
	return all
}

func TestEveryCommandLineInTheManualParses(t *testing.T) {
	lines, mentions := 0, 0
	for path, page := range pages(t) {
		prose, scripts := fenced.ReplaceAllString(page, ""), ""
		for _, block := range fenced.FindAllStringSubmatch(page, -1) {
			switch block[1] {
			case "", "sh", "bash":
				scripts += block[2]
			case "console":
				scripts += strings.Join(prompted.FindAllString(block[2], -1), "")
			}
		}
		for _, args := range invocations(t, scripts+strings.Join(indented.FindAllString(prose, -1), "")) {
			_, err := parse(t, args)
			assert.NoError(t, err, "%s: %v", path, args)
			lines++
		}
		for _, mention := range inline.FindAllStringSubmatch(heading.ReplaceAllString(prose, ""), -1) {
			for _, args := range invocations(t, strings.ReplaceAll(mention[1], "\n", " ")) {
				assert.NoError(t, parseMention(args), "%s: %s", path, mention[0])
				mentions++
			}
		}
	}
	assert.Greater(t, min(lines, mentions), 20)
}

// An example that is for another program is fenced as "yaml other".
func TestEveryYAMLExampleInTheManualIsValid(t *testing.T) {
	count := 0
	for path, page := range pages(t) {
		for _, block := range fenced.FindAllStringSubmatch(page, -1) {
			switch block[1] {
			case "yaml":
				assert.Empty(t, validateExample(t, block[2]), "%s:\n%s", path, block[2])
				count++
			case "yaml other":
				assert.NoError(t, yaml.Unmarshal([]byte(block[2]), new(any)), path)
			}
		}
	}
	assert.Greater(t, count, 15)
}

// validateExample returns what `bootstrap validate` has against an example. The files that examples name are in testdata.
func validateExample(t *testing.T, example string) string {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/manual")))
	if strings.Contains(example, "rancher.pem") { // in testdata it would expire
		chain, key, err := certutil.GenerateSelfSignedCertKey("rancher.example.com", nil, nil)
		require.NoError(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "rancher.pem"), append(chain, key...), 0o600)))
	}
	path := filepath.Join(dir, config.DefaultFile)
	require.NoError(t, os.WriteFile(path, []byte(wholeFile(example)), 0o600))
	var said strings.Builder
	if Run(t.Context(), Process{Args: []string{"validate", "-f", path}, Stdin: strings.NewReader(""), Stdout: &said, Stderr: &said, LookupEnv: anyVariable}) != exitOK {
		return said.String()
	}
	return ""
}

// wholeFile puts the shared state, a list of add-ons, or some keys of a cluster into a file.
func wholeFile(example string) string {
	has := func(pattern string) bool { return regexp.MustCompile(`(?m)^` + pattern).MatchString(example) }
	switch {
	case has(`(clusters|environments):`):
		return example
	case has(`state:`):
		return example + "clusters: {example: {nodes: [10.0.1.5]}}\n"
	case strings.HasPrefix(example, "- "):
		example = "addons:\n" + example
	}
	if has(`rke2:`) && !has(`provider:`) {
		example = "provider: rke2\n" + example
	}
	if !has(`(nodes|kube_config):`) {
		example = "nodes: [10.0.1.5]\n" + example
	}
	return fmt.Sprintf("clusters:\n  example:\n    %s", strings.ReplaceAll(example, "\n", "\n    "))
}
