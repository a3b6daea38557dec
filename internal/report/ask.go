package report

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"golang.org/x/term"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// CanAsk reports whether a person is there to answer. Without one, nothing may wait for input.
func (r *Reporter) CanAsk() bool {
	_, in := terminal(r.Stdin)
	_, out := terminal(r.Stderr)
	return in && out
}

// Declined is the error of a run whose user did not agree, or could not be asked.
type Declined string

func (d Declined) Error() string { return string(d) }

// A Proposal is the changes to one cluster that need agreement, and the steps whose result is Deferred.
type Proposal struct {
	Cluster string
	Changes step.Results
}

// Confirm shows the changes that need agreement, and asks for it.
func (r *Reporter) Confirm(ctx context.Context, proposals ...Proposal) error {
	if !r.CanAsk() {
		var needing step.Results
		for _, proposal := range proposals {
			needing = append(needing, proposal.Changes...)
		}
		return fail.Hint(Declined("these changes need confirmation, and there is no terminal to ask on:\n"+strings.TrimRight(r.proposalText(style{}, needing), "\n")),
			"Review them, then run the same command with --yes.")
	}
	answer, err := r.AskAbout(ctx, proposals, "Make these changes? [y/N] ")
	if err != nil {
		return err
	}
	if answer = strings.ToLower(answer); answer != "y" && answer != "yes" {
		return Declined("the changes were not confirmed")
	}
	return nil
}

// AskAbout shows changes and a question, and reads a line.
func (r *Reporter) AskAbout(ctx context.Context, proposals []Proposal, question string) (string, error) {
	var text strings.Builder
	for _, proposal := range proposals {
		text.WriteString(proposal.Cluster + ":\n" + r.proposalText(r.errStyle, proposal.Changes))
	}
	return r.ask(ctx, text.String()+question, func(int) (string, error) {
		line, err := bufio.NewReader(r.Stdin).ReadString('\n')
		if errors.Is(err, io.EOF) { // Ctrl-D agrees to nothing
			return "", nil
		}
		return strings.TrimSpace(line), err
	})
}

// proposalText sets the deferred steps apart, so that the list cannot be taken for all that the run will do.
func (r *Reporter) proposalText(s style, results step.Results) string {
	var planned, deferred step.Results
	for _, result := range results {
		if result.Outcome == step.Deferred {
			deferred = append(deferred, result)
		} else {
			planned = append(planned, result)
		}
	}
	if len(deferred) == 0 {
		return r.planText(s, planned)
	}
	return r.planText(s, planned) + s.fit("  These steps cannot be planned until earlier ones have run, and may change more:\n") +
		indent(r.planText(s, deferred), "  ")
}

// AskSecret reads a line without echo, and hides it from then on.
func (r *Reporter) AskSecret(ctx context.Context, prompt string) (string, error) {
	secret, err := r.ask(ctx, prompt, func(fd int) (string, error) {
		secret, err := term.ReadPassword(fd)
		_, _ = io.WriteString(r.Stderr, "\n")
		return string(secret), err
	})
	r.Hide(secret)
	return secret, err
}

type reply struct {
	text string
	err  error
}

func (r *Reporter) ask(ctx context.Context, prompt string, read func(fd int) (string, error)) (string, error) {
	r.asking.Lock()
	defer r.asking.Unlock()
	if err := r.endWithdrawnRead(ctx); err != nil {
		return "", err
	}
	fd, _ := terminal(r.Stdin)
	// An interrupt must not leave the terminal without echo.
	mode, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, mode) }()
	defer r.hold(prompt)()

	done := make(chan reply, 1)
	go func() {
		text, err := read(fd)
		done <- reply{text, err}
	}()
	select {
	case <-ctx.Done():
		r.unanswered = done
		return "", context.Cause(ctx)
	case got := <-done:
		return got.text, got.err
	}
}

// endWithdrawnRead gives that read a line to drop. It would otherwise take the next answer, and turn echo on
// for the password that the user then types again.
func (r *Reporter) endWithdrawnRead(ctx context.Context) error {
	if ctx.Err() != nil || r.unanswered == nil || len(r.unanswered) > 0 {
		return context.Cause(ctx)
	}
	defer r.hold("The last question was withdrawn. Press Enter for the next one. ")()
	select {
	case <-r.unanswered:
		r.unanswered = nil
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// hold prints the prompt, and keeps other output back until the returned function is called.
func (r *Reporter) hold(prompt string) (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.board != nil {
		prompt = r.board.erase() + prompt
	}
	_, _ = io.WriteString(r.Stderr, prompt)
	var held []byte
	r.held = &held
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.held = nil
		r.progress(string(held))
	}
}
