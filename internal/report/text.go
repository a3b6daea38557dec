package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// title names the task of a record, after its cluster.
func (rec record) title() string {
	if rec.Step == "" {
		return rec.Cluster
	}
	return strings.TrimPrefix(rec.Cluster+": ", ": ") + rec.String()
}

// lines is the text of a record.
func (s style) lines(rec record) string {
	prefix := rec.title() + ": "
	if prefix == ": " {
		prefix = ""
	}
	line := func(c colour, text string) string { return s.paint(c, s.fit(prefix+text+"\n")) }
	switch rec.Type {
	case step.EventApplying:
		var text strings.Builder
		for _, change := range rec.Changes {
			text.WriteString(line("", changeText(change)))
		}
		return text.String()
	case step.EventFinished:
		return line(map[step.Outcome]colour{step.Changed: green, step.Failed: red}[rec.Outcome], rec.ending()+rec.counted(", "))
	case step.EventProgress:
		return line(faint, rec.progress())
	case step.EventWarning:
		return s.labelled(yellow, "warning:", prefix+rec.Message)
	case step.EventStarted:
		return line(faint, "started")
	case typeError:
		return s.labelled(red, "error:", prefix+strings.ReplaceAll(rec.Message, "\n", "\n    ")) +
			s.paint(faint, indent(rec.Evidence, "    | ")) + s.fit(indent(rec.Hint, "  "))
	}
	if rec.Seconds > 0 {
		return line(faint, rec.Message+" ("+fromSeconds(rec.Seconds)+" so far)")
	}
	return line(faint, rec.Message)
}

func (s style) labelled(c colour, label, text string) string {
	return s.paint(c, label) + strings.TrimPrefix(s.fit(label+" "+text+"\n"), label)
}

// counted says how far the run has come, after lead. It is "" for a run of one step.
func (rec record) counted(lead string) string {
	if rec.count.Of < 2 {
		return ""
	}
	return fmt.Sprintf("%sstep %d of %d", lead, rec.count.N, rec.count.Of)
}

func (rec record) writeTo(log io.Writer) {
	_, _ = io.WriteString(log, indent(style{}.lines(rec), rec.Time.Format("15:04:05.000 ")))
}

// activity is what a record says that its task is doing, or "".
func (rec record) activity() string {
	switch {
	case rec.Type == step.EventStatus:
		return rec.Message
	case rec.Type == step.EventApplying && len(rec.Changes) > 0:
		return changeText(rec.Changes[0])
	case rec.Type == step.EventProgress:
		return rec.progress()
	}
	return ""
}

func fromSeconds(seconds float64) string {
	return duration(time.Duration(seconds * float64(time.Second)))
}

func (rec record) ending() string {
	took := " (" + fromSeconds(rec.Seconds) + ")"
	if rec.interrupted {
		return "interrupted" + took
	}
	switch rec.Outcome {
	case step.Changed:
		return "done" + took
	case step.Unchanged:
		return "ok" + took
	case step.Deferred:
		return "known after " + rec.After.String()
	case step.Blocked:
		return "not started"
	default:
		return string(rec.Outcome) + took
	}
}

func (rec record) progress() string {
	const megabyte = 1e6
	if rec.Total <= 0 {
		return fmt.Sprintf("%s, %.1f MB", rec.Message, float64(rec.Done)/megabyte)
	}
	return fmt.Sprintf("%s, %d%% of %.1f MB", rec.Message, rec.Done*100/rec.Total, float64(rec.Total)/megabyte)
}

func changeText(change step.Change) string {
	if change.Detail == "" {
		return string(change.Action) + " " + change.Subject
	}
	return string(change.Action) + " " + change.Subject + ": " + change.Detail
}

func duration(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

func indent(text, by string) string {
	var out strings.Builder
	for line := range strings.Lines(strings.TrimRight(text, "\n")) {
		out.WriteString(by + strings.TrimRight(line, "\n") + "\n")
	}
	return out.String()
}

// planText lists what is to be done, step by step.
func (r *Reporter) planText(s style, results step.Results) string {
	var text strings.Builder
	for _, result := range results {
		if len(result.Changes) > 0 || result.Waiting != "" {
			text.WriteString("  " + s.paint(bold, result.Key.String()) + "\n")
		}
		for _, change := range r.cleanChanges(result.Changes) {
			text.WriteString(s.changeBlock(change))
		}
		if onlyWaits(result) {
			text.WriteString(s.fit(indent("… waiting for "+r.Clean(result.Waiting), "    ")))
		}
	}
	causes, names := deferredBy(results)
	for _, cause := range causes {
		text.WriteString(s.paint(faint, s.fit(fmt.Sprintf("  %s: known after %s\n", strings.Join(names[cause], ", "), cause))))
	}
	return text.String()
}

// deferredBy returns the tasks that keep others from being planned, and names those others by step.
// It names a step's part only if the plan shows the rest of that step.
func deferredBy(results step.Results) (causes []step.Key, names map[step.Key][]string) {
	shown, names := map[string]bool{}, map[step.Key][]string{}
	for _, result := range results {
		shown[result.Key.Step] = shown[result.Key.Step] || len(result.Changes) > 0 || result.Waiting != ""
	}
	for _, result := range results.Deferred() {
		name := step.Key{Step: result.Key.Step}
		if shown[name.Step] {
			name = result.Key
		}
		if name.Part != "" {
			name.Node = ""
		}
		if names[result.After] == nil {
			causes = append(causes, result.After)
		}
		if !slices.Contains(names[result.After], name.String()) {
			names[result.After] = append(names[result.After], name.String())
		}
	}
	return causes, names
}

// changeBlock leaves the values of fields unbroken, since their spaces may matter.
func (s style) changeBlock(change step.Change) string {
	const ofChange, ofField = "    ", "        "
	sign := map[step.Action]string{step.Create: "+ ", step.Update: "~ ", step.Delete: "- ", step.Adopt: "= adopt "}[change.Action]
	tone := map[step.Action]colour{step.Create: green, step.Update: yellow, step.Delete: red, step.Adopt: cyan}[change.Action]
	text := s.paint(tone, s.fit(indent(sign+strings.TrimPrefix(changeText(change), string(change.Action)+" "), ofChange)))
	for _, field := range change.Fields {
		switch {
		case field.From == "":
			text += s.paint(green, indent("+ "+field.Path+": "+field.To, ofField))
		case field.To == "":
			text += s.paint(red, indent("- "+field.Path+": "+field.From, ofField))
		default:
			text += s.paint(yellow, indent("~ "+field.Path+": "+field.From+" -> "+field.To, ofField))
		}
	}
	if change.Confirm != "" {
		text += s.paint(bold, s.fit(indent("needs confirmation: "+change.Confirm, ofField)))
	}
	return text
}
