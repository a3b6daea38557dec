package reference

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bootstrap-k8s/bootstrap/internal/report"
)

// width is that of the smallest common terminal. Help does not follow a wider one, since long lines are hard to read.
const width = 80

// Help is what --help prints. It has a command's own flags, and only points to those that all commands share.
func Help(command *cobra.Command) string {
	parts := []string{synopsis(command), paragraphs(command.Short + ". " + command.Long)}
	if !command.HasParent() {
		parts = []string{paragraphs(command.Short + "."), synopsis(command)}
	}
	for _, group := range append(command.Groups(), &cobra.Group{Title: "Commands"}) {
		var rows [][2]string
		for _, member := range command.Commands() {
			if member.GroupID == group.ID && member.IsAvailableCommand() {
				rows = append(rows, [2]string{member.Name(), member.Short})
			}
		}
		parts = append(parts, section(group.Title, rows, longestName(command)))
	}
	parts = append(parts, flagSection("Flags", flagsOf(command.LocalNonPersistentFlags())), examples(command.Example))
	if command.HasParent() {
		parts = append(parts, "Every command also takes -f, --only, --yes and more: bootstrap help flags\n")
	} else {
		parts = append(parts, paragraphs(command.Long), "More: bootstrap help COMMAND, bootstrap help flags\n")
	}
	return join(parts)
}

// A Topic is a heading in SharedFlags, with the flags under it. A name that ends in - stands for all that begin with it.
type Topic struct {
	Title string
	Flags []string
}

// SharedFlags lists each flag under the first topic that has it.
func SharedFlags(flags *pflag.FlagSet, topics []Topic) string {
	left, parts := flagsOf(flags), []string{"Every command takes these flags.\n"}
	for _, topic := range topics {
		var own []describedFlag
		left = slices.DeleteFunc(left, func(flag describedFlag) bool {
			has := slices.ContainsFunc(topic.Flags, func(name string) bool {
				return name == flag.name || strings.HasSuffix(name, "-") && strings.HasPrefix(flag.name, name)
			})
			if has {
				own = append(own, flag)
			}
			return has
		})
		parts = append(parts, flagSection(topic.Title, own))
	}
	return join(append(parts, flagSection("Other flags", left)))
}

func join(parts []string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

func synopsis(command *cobra.Command) string {
	if !command.HasParent() {
		return "Usage: " + command.Name() + " COMMAND [flags]\n"
	}
	line := command.Root().Name() + " " + usage(command)
	if command.HasSubCommands() && command.Annotations[OnlyHolds] != "" {
		line += " COMMAND"
	}
	// Whatever follows -- is not a flag.
	line, rest, _ := strings.Cut(line, " [-- ")
	if rest != "" {
		rest = " [-- " + rest
	}
	return "Usage: " + line + " [flags]" + rest + "\n"
}

// OnlyHolds annotates a command that does nothing without one of its members.
const OnlyHolds = "only holds"

// paragraphs keeps blank lines and indented ones, and fills the others.
func paragraphs(text string) string {
	var parts []string
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		if strings.Contains(paragraph, "\n ") || strings.HasPrefix(paragraph, "\t") {
			parts = append(parts, paragraph+"\n")
		} else {
			parts = append(parts, report.Wrap(strings.Join(strings.Fields(paragraph), " ")+"\n", "", "", width))
		}
	}
	return join(parts)
}

func longestName(parent *cobra.Command) (longest int) {
	for _, member := range parent.Commands() {
		longest = max(longest, len(member.Name()))
	}
	return longest
}

// widestColumn is the most that flags may take from their meanings. A longer flag gets a line of its own.
const widestColumn = 26

func flagSection(title string, flags []describedFlag) string {
	var rows [][2]string
	column := 0
	for _, flag := range flags {
		rows = append(rows, [2]string{flag.form, flag.meaning})
		if len(flag.form) <= widestColumn {
			column = max(column, len(flag.form))
		}
	}
	return section(title, rows, column)
}

func section(title string, rows [][2]string, column int) string {
	if len(rows) == 0 {
		return ""
	}
	text, margin := title+":\n", strings.Repeat(" ", column+4)
	for _, row := range rows {
		lead := fmt.Sprintf("  %-*s  ", column, row[0])
		if len(row[0]) > column {
			text, lead = text+"  "+row[0]+"\n", margin
		}
		text += report.Wrap(row[1]+"\n", lead, margin, width)
	}
	return text
}

// examples continues a long line before a flag, in the shell's way.
func examples(lines string) string {
	text := "Examples:\n"
	for line := range strings.SplitSeq(lines, "\n") {
		for len(line) > width {
			at := strings.LastIndex(line[:width], " --")
			if at < 0 || strings.TrimSpace(line[:at]) == "" {
				break
			}
			text, line = text+line[:at]+" \\\n", "   "+line[at:]
		}
		text += line + "\n"
	}
	return text
}
