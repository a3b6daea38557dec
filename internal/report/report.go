// Package report is the only writer to the terminal. The live view, plain lines, the JSON stream and the log
// are all views of the same events. Results go to stdout and progress to stderr.
package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	refreshEvery = 100 * time.Millisecond
	// quietFor spaces out the status lines of one task where they cannot be redrawn.
	quietFor = 10 * time.Second
)

// Options are the streams and the flags that shape the output.
type Options struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	JSON, Verbose  bool
	// Timings adds where the time went to the end of a run.
	Timings bool
}

// A Reporter is safe for use by many goroutines.
type Reporter struct {
	Options
	redactor
	// terraform says that the Terraform module has started the program.
	terraform bool
	// outStyle and errStyle are those of stdout and stderr.
	outStyle, errStyle style
	// asking lets one question at a time have the terminal.
	asking sync.Mutex
	// unanswered is the read of a question that was withdrawn, or nil. A read from a terminal cannot be stopped.
	unanswered <-chan reply

	mu    sync.Mutex
	board *board // nil unless stderr is a terminal
	// held is what would have been printed while a question is open, and nil otherwise.
	held *[]byte
	// clusters has the name of every cluster that the run has selected.
	clusters map[string]bool
	// warned has, for each warning of a cluster, the tasks that have given it.
	warned map[[2]string][]step.Key
	spoke  map[string]lastLine
	// running has the tasks under way, by title.
	running map[string]*runningTask
	closed  chan struct{}
	// unwritten is the first failure to write to stdout.
	unwritten error
}

type lastLine struct {
	at      time.Time
	message string
}

// New starts a Reporter. Close stops it.
func New(options Options) *Reporter {
	r := &Reporter{Options: options, warned: map[[2]string][]step.Key{}, spoke: map[string]lastLine{}, closed: make(chan struct{}),
		clusters: map[string]bool{}, running: map[string]*runningTask{}, terraform: os.Getenv(terraformVariable) != "",
		outStyle: styleOf(options.Stdout), errStyle: styleOf(options.Stderr)}
	if r.errStyle.size != nil {
		r.board = &board{out: options.Stderr, style: r.errStyle, counts: map[string]string{}}
		go wait.Until(func() { r.Progress("") }, refreshEvery, r.closed)
	}
	go wait.Until(r.heartbeat, time.Second, r.closed)
	return r
}

func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}

// Close takes the live lines off the terminal.
func (r *Reporter) Close() {
	close(r.closed)
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.running)
	if r.board != nil {
		r.board.rows = nil
		r.board.redraw("")
	}
}

// Sink shows the events of one pass over a cluster, and writes them to log. Without a phase the events
// belong to a command whose stdout is a result, and never go there.
func (r *Reporter) Sink(cluster string, phase Phase, log io.Writer) step.Sink {
	return func(e step.Event) {
		rec := r.recordOf(cluster, phase, e)
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.board != nil {
			r.board.update(r.briefly(rec), cluster)
		}
		if r.track(rec, log); r.repeats(rec) {
			return
		}
		rec.writeTo(log)
		if r.JSON && phase != "" {
			if rec.Type != step.EventLog || r.Verbose {
				r.emit(rec)
				r.shown(rec)
			}
		} else if r.Verbose || r.worthALine(rec) {
			r.progress(r.errStyle.lines(r.briefly(rec)))
			r.shown(rec)
		}
	}
}

// Selected says which clusters the run works on. As long as that is only one, progress leaves out its name.
func (r *Reporter) Selected(clusters ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range clusters {
		r.clusters[name] = true
	}
}

// briefly takes out of a record what a person has no need to read again.
func (r *Reporter) briefly(rec record) record {
	if givers := r.warned[[2]string{rec.Cluster, rec.Message}]; rec.Type == step.EventWarning && len(givers) > 1 {
		rec.Message = "the same as for " + cmp.Or(givers[0].String(), rec.Cluster)
	}
	if len(r.clusters) == 1 && r.clusters[rec.Cluster] {
		rec.Cluster = ""
	}
	return rec
}

// repeats drops a warning that was shown, a status that has not changed, and all but a little progress.
func (r *Reporter) repeats(rec record) bool {
	key := string(rec.Type) + rec.title()
	last := r.spoke[key]
	switch rec.Type {
	case step.EventWarning:
		warning := [2]string{rec.Cluster, rec.Message}
		if slices.Contains(r.warned[warning], rec.Key) {
			return true
		}
		r.warned[warning] = append(r.warned[warning], rec.Key)
	case step.EventStatus:
		// Outside a task there is no heartbeat, so there a status is said again after a while.
		if last.message == rec.Message && (r.running[rec.title()] != nil || rec.Time.Sub(last.at) < quietFor) {
			return true
		}
		r.spoke[key] = lastLine{rec.Time, rec.Message}
	case step.EventProgress:
		if rec.Done != rec.Total && rec.Time.Sub(last.at) < time.Second {
			return true
		}
		r.spoke[key] = lastLine{at: rec.Time}
	}
	return false
}

func (r *Reporter) worthALine(rec record) bool {
	switch rec.Type {
	case step.EventWarning, step.EventApplying:
		return true
	case step.EventFinished:
		return rec.Phase == Applying && (rec.Outcome == step.Changed || rec.Outcome == step.Failed)
	case step.EventStarted:
		r.spoke[rec.title()] = lastLine{at: rec.Time.Add(-quietFor + time.Second)}
	case step.EventStatus, step.EventProgress:
		if (r.board == nil || rec.Phase == "") && rec.Time.Sub(r.spoke[rec.title()].at) >= quietFor {
			r.spoke[rec.title()] = lastLine{at: rec.Time}
			return true
		}
	}
	return false
}

func (r *Reporter) emit(rec record) { r.wrote(json.NewEncoder(r.Stdout).Encode(rec)) }

func (r *Reporter) wrote(err error) {
	if err != nil && r.unwritten == nil {
		r.unwritten = fail.Hint(fmt.Errorf("cannot write the result: %w", err), "Check where standard output goes: what is there is incomplete.")
	}
}

// Unwritten returns an error if a result has not reached stdout. A run goes on despite it, and asks at its end.
func (r *Reporter) Unwritten() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unwritten
}

// Progress writes to stderr, above the live lines.
func (r *Reporter) Progress(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress(r.errStyle.fit(fmt.Sprintf(format, args...)))
}

// Note is Progress for one line about a cluster.
func (r *Reporter) Note(cluster, format string, args ...any) {
	r.mu.Lock()
	name := r.briefly(record{Cluster: cluster}).Cluster
	r.mu.Unlock()
	r.Progress("%s%s\n", strings.TrimPrefix(name+": ", ": "), fmt.Sprintf(format, args...))
}

// Warn shows a warning that comes from no step.
func (r *Reporter) Warn(warning string) {
	rec := record{Type: step.EventWarning, Message: r.Clean(warning)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress(r.errStyle.lines(rec))
}

func (r *Reporter) progress(text string) {
	switch {
	case r.held != nil:
		*r.held = append(*r.held, text...)
	case r.board != nil:
		r.board.redraw(text)
	default:
		_, _ = io.WriteString(r.Stderr, text)
	}
}

// Print writes a result to stdout, as it is.
func (r *Reporter) Print(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.board != nil {
		_, _ = io.WriteString(r.Stderr, r.board.erase())
	}
	_, err := fmt.Fprintf(r.Stdout, format, args...)
	r.wrote(err)
}

// PrintFitted is Print for text that is read and not copied, whose long lines a terminal gets broken.
func (r *Reporter) PrintFitted(text string) { r.Print("%s", r.outStyle.fit(text)) }

// Listing is Result for such text.
func (r *Reporter) Listing(value any, text string) error {
	return r.Result(value, r.outStyle.fit(text))
}

// PrintJSON writes a result that is one JSON document.
func (r *Reporter) PrintJSON(result any) error {
	text, err := json.MarshalIndent(result, "", "  ")
	if err == nil {
		r.Print("%s\n", text)
	}
	return err
}

// Result writes value under --json, and else text.
func (r *Reporter) Result(value any, text string) error {
	if r.JSON {
		return r.PrintJSON(value)
	}
	r.Print("%s", text)
	return nil
}

// conclude ends a run: with a record in the JSON stream, or else with text.
func (r *Reporter) conclude(rec record, text string) {
	if !r.JSON {
		r.Print("%s", text)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	rec.Time = time.Now().UTC()
	r.emit(rec)
}

// Error prints every problem in err once, each with its next action. With stream it goes into the JSON stream too.
func (r *Reporter) Error(err error, stream bool) {
	records := r.errorRecords(err, record{Time: time.Now().UTC(), Type: typeError})
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, rec := range records {
		if stream && r.JSON {
			r.emit(rec)
		}
		r.progress(r.errStyle.lines(rec))
		if last := i+1 == len(records) || records[i+1].Log != rec.Log; last && rec.Log != "" {
			r.progress("  Log: " + rec.Log + "\n")
		}
	}
}

// ErrorText is what Error prints, for the log.
func (r *Reporter) ErrorText(err error) (text string) {
	for _, rec := range r.errorRecords(err, record{Type: typeError}) {
		text += style{}.lines(rec)
	}
	return text
}
