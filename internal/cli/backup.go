package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/operate"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const identityUsage = "`FILE` with the age private key, for an encrypted backup"

func (a *app) backupCommand() *cobra.Command {
	var keys []string
	command := &cobra.Command{
		Use:   "backup [FILE]",
		Short: "Write one file with etcd's snapshot, the keys and the configuration",
		Long: "Write one file with everything that restore needs, by default CLUSTER-TIME.tar.gz in the current folder.\n" +
			"It holds every Secret of the cluster: give --recipient to encrypt it. It does not hold the data in volumes.",
		Example: "  bootstrap backup --recipient age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			recipients, err := backup.ParseRecipients(keys)
			if err != nil {
				return err
			}
			return a.operating(command.Context(), "backup", func(ctx context.Context, r *run) error {
				path := r.target.Name + "-" + time.Now().UTC().Format("2006-01-02T150405") + ".tar.gz"
				if len(args) > 0 {
					path = args[0]
				} else if len(recipients) > 0 {
					path += ".age"
				}
				err := step.Do(ctx, step.Key{Step: "backup"}, []step.Change{{Action: step.Create, Subject: path}},
					func(ctx context.Context) error { return r.target.BackUp(ctx, path, recipients) })
				if err == nil && !a.json {
					a.out.Print("%s\n", path)
				}
				return err
			})
		},
	}
	command.Flags().StringArrayVar(&keys, "recipient", nil, "encrypt for this age public `KEY`; may be repeated")
	command.AddCommand(a.verifyCommand())
	return command
}

func (a *app) verifyCommand() *cobra.Command {
	var identity string
	command := &cobra.Command{
		Use:     "verify FILE",
		Short:   "Check that a backup is whole and holds usable keys; it needs no cluster",
		Example: "  bootstrap backup verify mgmt-2026-01-31T020000.tar.gz.age --identity key.txt",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			read, err := operate.Verify(command.Context(), args[0], identity, os.DevNull)
			if err != nil {
				return err
			}
			if a.json {
				return a.out.PrintJSON(read.Manifest)
			}
			a.out.Print("%s", a.out.Clean(fmt.Sprintf("%s is whole: cluster %s, Kubernetes %s, taken %s\n", args[0], read.Cluster, read.Kubernetes, read.Created.Format(time.RFC3339))))
			return nil
		},
	}
	command.Flags().StringVar(&identity, "identity", "", identityUsage)
	return command
}

// readBackup verifies a backup for a cluster, and unpacks its snapshot.
func (a *app) readBackup(ctx context.Context, _ *playbook.Target, path, identity, snapshotPath string) (operate.Verified, error) {
	return operate.Verify(ctx, path, identity, snapshotPath)
}
