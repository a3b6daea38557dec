// Package cli is the commands: flags in, and text or JSON out. Package run does their work.
package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// The exit codes. `bootstrap ssh` passes on the remote command's instead.
const (
	exitOK          = 0
	exitError       = 1
	exitChanges     = 2
	exitInterrupted = 130
)

// defaultParallel bounds memory, connections and requests to a cloud when a file has many clusters.
const defaultParallel = 8

// judgesInput has the commands that check or apply the configuration, and so warn of its flaws.
var judgesInput = []string{"validate", "check", "plan", "up", "upgrade", "migrate", "adopt", "restore", "node replace", "sources", "bundle list", "bundle create"}

// A Process is what the operating system hands the program.
type Process struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	LookupEnv      func(string) (string, bool)
}

// An app is one invocation.
type app struct {
	run.Runner
	stdout, stderr         io.Writer
	json, verbose, timings bool
	// streaming means that stdout carries the JSON event stream, so errors belong in it too.
	streaming bool
	// exitCode counts when the command returns no error.
	exitCode int
}

func newApp(process Process) *app {
	return &app{Runner: run.Runner{Stdin: process.Stdin, LookupEnv: process.LookupEnv}, stdout: process.Stdout, stderr: process.Stderr}
}

// Run runs one command and returns the exit code.
func Run(ctx context.Context, process Process) int {
	a := newApp(process)
	root := a.rootCommand()
	root.SetArgs(process.Args)
	command := root
	err := func() (err error) {
		defer step.Recover(ctx, &err)
		command, err = root.ExecuteContextC(ctx)
		return err
	}()
	if a.Out == nil { // the command line was not understood, or asked for help
		a.startOutput()
		err = fail.Hint(err, "%s", cmp.Or(fail.HintOf(err), "See `"+command.CommandPath()+" --help`."))
	}
	defer a.Out.Close()
	if a.Bundle != nil {
		defer a.Bundle.Close()
	}
	switch err := errors.Join(err, a.Out.Unwritten()); {
	case err != nil && ctx.Err() != nil:
		a.Out.Error(fail.Hint(errors.New("interrupted"), "Run the same command again to go on."), a.streaming)
		return exitInterrupted
	case err != nil:
		a.Out.Error(err, a.streaming)
		return exitError
	}
	return a.exitCode
}

func (a *app) startOutput() {
	a.Out = report.New(report.Options{Stdin: a.Stdin, Stdout: a.stdout, Stderr: a.stderr, JSON: a.json, Verbose: a.verbose, Timings: a.timings})
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "bootstrap",
		Short: "Take fresh machines to a working Kubernetes and Rancher, over SSH",
		Long: `It also creates cloud clusters, alone or in fleets, and keeps add-ons on them.
Every command takes the same input: bootstrap.yaml, flags, a ranchhand .tfvars file, or Terraform's output.

The exit code is 0 for done or no changes, 1 for an error and 130 after an interrupt. It is 2 if plan found changes,
status a problem or versions an upgrade that is due, or if up did without a node.`,
		Example:       "  bootstrap up --node-ips 10.0.1.5,10.0.1.6,10.0.1.7 --ssh-proxy-host bastion.example.com --cert-dnsnames rancher.example.com",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRun: func(command *cobra.Command, _ []string) {
			a.JudgesInput = slices.Contains(judgesInput, nameOf(command))
			a.startOutput()
		},
	}
	root.SetIn(a.Stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	a.Input.Register(flags)
	flags.BoolVar(&a.json, "json", false, "print results as JSON; plan and up print one event a line")
	flags.BoolVarP(&a.Yes, "yes", "y", false, "agree to restarts, upgrades and removals")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "show everything that goes to the log")
	flags.IntVar(&a.Parallel, "parallel", defaultParallel, "work on at most `N` clusters at once; 0 lifts the limit")
	flags.StringVar(&a.Identity, "identity", "",
		"open a shared state or a backup with the age or SSH private key in `FILE`; for a backup, no other key is tried")
	flags.DurationVar(&a.LockTimeout, "lock-timeout", 0, "wait up to this `TIME` for another run's lock, and then plan afresh")
	root.AddCommand(
		a.initCommand(), a.validateCommand(), a.checkCommand(), a.planCommand(), a.upCommand(),
		a.versionsCommand(), a.upgradeCommand(), a.migrateCommand(),
		a.statusCommand(), a.outputCommand(), a.tunnelCommand(), a.sshCommand(), a.trustCommand(),
		a.nodeCommand(), a.certsCommand(), a.backupCommand(), a.restoreCommand(), a.stateCommand(), a.historyCommand(), a.adoptCommand(), a.destroyCommand(),
		a.accessCommand(), a.rekeyCommand(),
		a.supportCommand(), a.credentialCommand(), a.sourcesCommand(), a.bundleCommand(), a.addonsCommand(), a.schemaCommand(), a.versionCommand(), a.manCommand(),
	)
	a.offerBundle(root)
	a.openSessions(root)
	a.offerDrill(root)
	addCobrasCommands(root)
	nameArguments(root)
	arrangeHelp(root)
	return root
}

// A runFunc is the body of a command.
type runFunc = func(*cobra.Command, []string) error

// stream runs work whose --json output is the event stream.
func (a *app) stream(work func(context.Context) error) runFunc {
	return a.streamOn(func(ctx context.Context, _ string) error { return work(ctx) })
}

// streamOn is stream for a command with one argument.
func (a *app) streamOn(work func(ctx context.Context, arg string) error) runFunc {
	return func(command *cobra.Command, args []string) error {
		a.streaming = true
		return work(command.Context(), cmp.Or(args...))
	}
}

// onCluster runs work on the only cluster that is selected.
func (a *app) onCluster(work func(ctx context.Context, target *playbook.Playbook, args []string) error) runFunc {
	return func(command *cobra.Command, args []string) error {
		return a.WithOne(command.Context(), func(ctx context.Context, target *playbook.Playbook) error {
			return work(ctx, target, args)
		})
	}
}
