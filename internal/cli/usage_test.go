package cli

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func printed(t *testing.T, args ...string) (stdout, stderr string) {
	var out, errs bytes.Buffer
	Run(t.Context(), Process{Args: args, Stdin: strings.NewReader(""), Stdout: &out, Stderr: &errs, LookupEnv: anyVariable})
	return out.String(), errs.String()
}

func TestACommandsHelpFitsAScreenAndHasItsOwnFlagsAndExamples(t *testing.T) {
	for commands := new(app).rootCommand().Commands(); len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		command := commands[0]
		if command.IsAdditionalHelpTopicCommand() {
			continue
		}
		help, _ := printed(t, append(strings.Fields(nameOf(command)), "--help")...)
		assert.Less(t, strings.Count(help, "\n"), 24, "the prompt needs a line too:\n%s", help)
		assert.Empty(t, regexp.MustCompile(`(?m)^.{81,}$`).FindAllString(help, -1), nameOf(command))
		assert.Contains(t, help, "Examples:\n  ")
		assert.NotContains(t, help, "--newrelic")
		command.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
			assert.Regexp(t, `(?m)^  (-\w, )?--`+flag.Name+`\b`, help)
		})
		_, examples, _ := strings.Cut(help, "Examples:")
		assert.Equal(t, invocations(t, command.Example), invocations(t, examples), "a broken example means the same")
	}
}

func TestTheTopHelpHasEveryCommandOnOneLineUnderATask(t *testing.T) {
	help, _ := printed(t, "--help")
	require.Empty(t, regexp.MustCompile(`(?m)^.{81,}$`).FindAllString(help, -1))
	require.NotContains(t, help, "Commands:")
	for _, command := range new(app).rootCommand().Commands() {
		if command.IsAvailableCommand() {
			assert.Regexp(t, `(?m)^  `+command.Name()+` +`+regexp.QuoteMeta(command.Short)+`$`, help)
		}
	}
}

func TestHelpFlagsHasEverySharedFlagUnderATopic(t *testing.T) {
	help, _ := printed(t, "help", "flags")
	require.Empty(t, regexp.MustCompile(`(?m)^.{81,}$`).FindAllString(help, -1))
	require.NotContains(t, help, "Other flags")
	new(app).rootCommand().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		assert.Len(t, regexp.MustCompile(`(?m)^  (-\w, )?--`+flag.Name+`( |$)`).FindAllString(help, -1), 1, flag.Name)
	})
}

func TestOnlyACommandThatJudgesTheInputWarnsOfItAndEveryOneOfALeak(t *testing.T) {
	t.Chdir(t.TempDir())
	input := []string{"--node-ips", "10.0.1.5", "--ssh-proxy-user", "me", "--admin-password", "on-the-command-line"}
	for command, flaws := range map[string]int{"validate": 1, "output": 0, "history": 0} {
		_, said := printed(t, append([]string{command}, input...)...)
		assert.Equal(t, flaws, strings.Count(said, "ssh_proxy_user has no effect"), "%s: %s", command, said)
		if command != "history" {
			assert.Equal(t, 1, strings.Count(said, "can read a command line"), "%s: %s", command, said)
		}
	}
}
