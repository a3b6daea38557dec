package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// A board is the block of lines at the foot of a terminal: one for each running task. Finished lines scroll away above it.
type board struct {
	out io.Writer
	style

	rows []*row
	// counts has, by cluster, the text that says how far it has come.
	counts map[string]string
	drawn  int
}

type row struct {
	cluster, title, status string
	since                  time.Time
}

func (b *board) update(rec record, cluster string) {
	if rec.count.Of > 0 {
		b.counts[cluster] = rec.counted(strings.TrimPrefix(rec.Cluster+": ", ": ") + map[Phase]string{Planning: "planning, "}[rec.Phase])
	}
	i := slices.IndexFunc(b.rows, func(r *row) bool { return r.title == rec.title() })
	switch {
	// A plan prefetches some tasks before they start, and one of those may be the one that waits for a login.
	case i < 0 && (rec.Type == step.EventStarted || rec.Type == step.EventStatus && rec.Phase == Planning):
		b.rows = append(b.rows, &row{cluster: cluster, title: rec.title(), status: cmp.Or(rec.Message, observing), since: time.Now()})
	case i < 0:
	case rec.Type == step.EventFinished:
		b.rows = slices.Delete(b.rows, i, i+1)
	case rec.activity() != "":
		b.rows[i].status = rec.activity()
	}
}

// redraw prints text for good, and the board below it.
func (b *board) redraw(text string) {
	width, height := b.size()
	shown := b.rows[:min(len(b.rows), max(1, height-4))]
	frame := b.erase() + text
	add := func(c colour, line string) {
		// A line that wrapped would throw off the count of lines to erase.
		frame += b.paint(c, runewidth.Truncate(strings.NewReplacer("\n", " ", "\t", " ").Replace(line), max(1, width-1), "…")) + "\n"
		b.drawn++
	}
	for _, r := range shown {
		elapsed := time.Since(r.since)
		spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		add(cyan, fmt.Sprintf("%c %s  %s  %s", spinner[int(elapsed/refreshEvery)%len(spinner)], r.title, duration(elapsed), r.status))
	}
	if hidden := len(b.rows) - len(shown); hidden > 0 {
		add(cyan, fmt.Sprintf("  and %d more", hidden))
	}
	if counts := b.footer(); counts != "" {
		add(bold, counts)
	}
	_, _ = io.WriteString(b.out, frame)
}

// footer says how far each cluster with a running task has come.
func (b *board) footer() string {
	var counts []string
	for _, r := range b.rows {
		if count := b.counts[r.cluster]; count != "" {
			counts = append(counts, count)
		}
	}
	slices.Sort(counts)
	return strings.Join(slices.Compact(counts), "; ")
}

// erase returns the codes that take the board off the screen.
func (b *board) erase() string {
	lines := b.drawn
	b.drawn = 0
	if lines == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA\r\x1b[J", lines)
}
