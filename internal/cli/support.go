package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/secretfile"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
	"github.com/bootstrap-k8s/bootstrap/internal/support"
)

// maxSupportMiB is the most that --max-size takes, since the bundle is scrubbed in memory.
const maxSupportMiB = 1024

func (a *app) supportCommand() *cobra.Command {
	var request support.Request
	var mebibytes int
	command := &cobra.Command{
		Use:   "support-bundle [FILE]",
		Short: "Write one archive of logs and settings, without secrets",
		Long: "FILE defaults to support-bundle-TIME.tar.gz. It changes nothing. A part that cannot be read, such as a node " +
			"that is down, is named in the archive's index, and the exit code is still 0.",
		Example: "  bootstrap support-bundle\n  bootstrap support-bundle ticket-4711.tar.gz --only mgmt --namespace shop --lines 10000",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if request.Lines < 1 || request.Timeout <= 0 || mebibytes < 1 || mebibytes > maxSupportMiB {
				return fail.Hint(fmt.Errorf("--lines %d, --timeout %s, --max-size %d: one of these is out of range", request.Lines, request.Timeout, mebibytes),
					"Give each a value above 0, and --max-size at most %d.", maxSupportMiB)
			}
			request.MaxBytes = mebibytes << 20
			path := "support-bundle-" + time.Now().UTC().Format("2006-01-02T150405") + ".tar.gz"
			if len(args) > 0 {
				path = args[0]
			}
			return a.WithAsBuilt(command.Context(), func(s *run.Selection) error { return a.supportBundle(command.Context(), s, path, request) })
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&request.Namespaces, "namespace", nil, "also take the logs of the healthy pods in this `NAMESPACE`; may be repeated")
	flags.IntVar(&request.Lines, "lines", 2000, "take the last `N` lines of each log on a node or in a pod")
	flags.IntVar(&mebibytes, "max-size", 128, "gather at most this many `MiB`, before compression")
	flags.DurationVar(&request.Timeout, "timeout", 5*time.Minute, "stop gathering after this `TIME`, and write what has arrived")
	return command
}

func (a *app) supportBundle(ctx context.Context, s *run.Selection, path string, request support.Request) error {
	if len(s.Targets) == 0 {
		return run.ErrNoCluster
	}
	request.Program, request.Parallel, request.Secrets, request.Environment = programVersion(), a.Parallel, a.Out.Secrets, os.Environ()
	for _, p := range registry.Engines() {
		request.Traces = append(request.Traces, p.Plain().Traits().Traces)
	}
	for _, target := range s.Targets {
		request.Clusters = append(request.Clusters, a.supported(ctx, target))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fail.Hint(fmt.Errorf("%s exists already", path), "Name another file.")
	} else if err != nil {
		return fail.Hint(err, "Name a file in a folder that you can write to.")
	}
	// Only now is the name known to be free, so no file of the user's gets hidden.
	if err := secretfile.Hide(ctx, path); err != nil {
		return errors.Join(err, file.Close(), os.Remove(path))
	}
	a.Out.Progress("Gathering, for at most %s.\n", request.Timeout)
	index, err := support.Write(ctx, file, request)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	a.warnOfMissing(index.Failed())
	if a.json {
		return a.Out.PrintJSON(struct {
			File string `json:"file"`
			support.Index
		}{path, index})
	}
	a.Out.Progress("Known secrets are removed. Logs can hold others, and do hold names and addresses: read it before you send it.\n")
	a.Out.Print("%s\n", path)
	return nil
}

func (a *app) supported(ctx context.Context, target *playbook.Playbook) support.Cluster {
	// Building the graph reads the add-ons, and so learns their secrets. Its error is that of checks.json.
	_, _, invalid := target.Graph(ctx, "")
	return support.Cluster{
		Config: target.Cluster, State: target.State, Nodes: target.Hosts, API: target.API, Kubeconfig: target.Provided.KubeconfigPath(),
		Reports: map[string]func(context.Context) (any, error){
			"checks.json": func(ctx context.Context) (any, error) {
				result, err := target.Check(ctx)
				return clusterCheck{target.Name, result}, errors.Join(invalid, err)
			},
			"status.json": func(ctx context.Context) (any, error) { return readStatus(ctx, target) },
		},
	}
}

func (a *app) warnOfMissing(failed []support.Entry) {
	const listed = 10
	for _, entry := range failed[:min(len(failed), listed)] {
		reason, _, _ := strings.Cut(entry.Error, "\n")
		a.Warn(entry.Name + ": " + reason)
	}
	if more := len(failed) - listed; more > 0 {
		a.Warn(fmt.Sprintf("%d more parts are missing or incomplete; %s names them", more, support.IndexName))
	}
}
