// Package reference writes the help, the man page and the generated parts of docs/, from the commands and the configuration's schema.
package reference

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// commands returns those that do something, in the order of --help. The shells of completion count as one.
func commands(parent *cobra.Command) (all []*cobra.Command) {
	for _, command := range parent.Commands() {
		if !command.IsAvailableCommand() {
			continue
		}
		all = append(all, command)
		if command.Name() != "completion" {
			all = append(all, commands(command)...)
		}
	}
	return all
}

// usage is the command's line without the program's name.
func usage(command *cobra.Command) string {
	parents := strings.TrimPrefix(command.Parent().CommandPath()+" ", command.Root().Name()+" ")
	return parents + command.Use
}

// CommandTable has a row for each command, which links to its part of Commands.
func CommandTable(root *cobra.Command) string {
	var rows [][]string
	for _, command := range commands(root) {
		rows = append(rows, []string{fmt.Sprintf("[`%s`](#%s)", usage(command), strings.ReplaceAll(command.CommandPath(), " ", "-")), prose(command.Short)})
	}
	return table([]string{"Command", "Does"}, rows)
}

// Commands has each command's --help.
func Commands(root *cobra.Command) string {
	var parts []string
	for _, command := range commands(root) {
		parts = append(parts, "### "+command.CommandPath()+"\n")
		parts = append(parts, prose(strings.TrimSpace(command.Short+". "+command.Long))+"\n")
		parts = append(parts, example(command))
		if own := command.LocalNonPersistentFlags(); len(flagsOf(own)) > 0 {
			parts = append(parts, FlagTable(own))
		}
	}
	return strings.Join(parts, "\n")
}

func example(command *cobra.Command) string {
	return "  " + strings.ReplaceAll(command.Example, "\n", "\n  ") + "\n"
}

// FlagTable has a row for each flag.
func FlagTable(flags *pflag.FlagSet) string {
	var rows [][]string
	for _, flag := range flagsOf(flags) {
		rows = append(rows, []string{"`" + flag.form + "`", flag.markdown()})
	}
	return table([]string{"Flag", "Meaning"}, rows)
}

// A describedFlag has its meaning as plain text, and the key of a cluster that it sets, or "".
type describedFlag struct{ name, form, meaning, key string }

func (f describedFlag) markdown() string {
	if f.key == "" {
		return prose(f.meaning)
	}
	return prose(f.meaning) + "; sets `" + f.key + "`"
}

// flagsOf keeps the order of declaration, which has related flags together.
func flagsOf(flags *pflag.FlagSet) (all []describedFlag) {
	defer func(sorted bool) { flags.SortFlags = sorted }(flags.SortFlags)
	flags.SortFlags = false
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || flag.Name == "help" {
			return
		}
		value, meaning := pflag.UnquoteUsage(flag)
		form := strings.TrimSpace("--" + flag.Name + " " + value)
		if flag.Shorthand != "" {
			form = "-" + flag.Shorthand + ", " + form
		}
		if given := flag.DefValue; given != "" && given != "false" && given != "0" && given != "0s" && given != "[]" {
			meaning += " (default " + given + ")"
		}
		all = append(all, describedFlag{flag.Name, form, meaning, strings.Join(flag.Annotations[config.KeyAnnotation], "")})
	})
	return all
}

// ManPage is bootstrap(1), in roff.
func ManPage(root *cobra.Command, version string) []byte {
	var page strings.Builder
	write := func(format string, args ...any) { fmt.Fprintf(&page, format+"\n\n", args...) }
	writeFlags := func(flags *pflag.FlagSet) {
		for _, flag := range flagsOf(flags) {
			write("`%s`\n: %s", flag.form, flag.markdown())
		}
	}
	write("%% \"BOOTSTRAP\" \"1\" \"\" \"bootstrap %s\" \"User Commands\"", version)
	write("# NAME\n\nbootstrap - %s", root.Short)
	write("# SYNOPSIS\n\n**bootstrap** *COMMAND* [*FLAGS*]")
	write("# DESCRIPTION\n\n%s\n\n# COMMANDS", prose(root.Long))
	for _, command := range commands(root) {
		write("### %s\n\n%s.\n\n%s\n\n%s", usage(command), prose(command.Short), prose(command.Long), example(command))
		writeFlags(command.LocalNonPersistentFlags())
	}
	write("# OPTIONS\n\nEvery command takes these.")
	writeFlags(root.PersistentFlags())
	return md2man.Render([]byte(page.String()))
}

// literal matches the words of a help text that are typed as they stand: flags, keys, references, paths and placeholders.
var literal = regexp.MustCompile("`[^`]*`" + `|\B--[a-z][a-z-]*|\[user@\]host\[:port\]|\{\w+\}|(~|\bhttps?:/)/[\w./-]*\w|\b\w+::\w+|\b[a-z0-9.]+(_[a-z0-9]+)+\b`)

// prose turns plain text into Markdown.
func prose(text string) string {
	return literal.ReplaceAllStringFunc(text, func(word string) string { return "`" + strings.Trim(word, "`") + "`" })
}

func table(heads []string, rows [][]string) string {
	line := func(cells []string) string {
		text := "|"
		for _, cell := range cells {
			text += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
		}
		return text + "\n"
	}
	text := line(heads) + strings.Repeat("|---", len(heads)) + "|\n"
	for _, row := range rows {
		text += line(row)
	}
	return text
}
