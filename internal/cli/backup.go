package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/backup"
	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
)

func (a *app) backupCommand() *cobra.Command {
	var keys []string
	var plain bool
	command := &cobra.Command{
		Use:   "backup [FILE]",
		Short: "Write one encrypted file that can restore the cluster",
		Long: "It holds etcd with every Secret, the keys and the configuration, and no data from volumes. FILE defaults to " +
			"CLUSTER-TIME.tar.gz.age. The state directory or your SSH key opens it.",
		Example: "  bootstrap backup\n" +
			"  bootstrap backup mgmt.age --recipient \"$RECOVERY_KEY\"",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			recipients, err := backup.ParseRecipients(keys)
			if err == nil && len(args) > 0 {
				err = checkBackupName(args[0])
			}
			if err != nil {
				return err
			}
			if plain && len(keys) > 0 {
				return fail.Hint(errors.New("--plain and --recipient contradict each other"), "Give one of them.")
			}
			a.streaming = true
			path, err := a.BackUp(command.Context(), cmp.Or(args...), recipients, plain)
			if err == nil && !a.json {
				a.Out.Print("%s\n", path)
			}
			return err
		},
	}
	command.Flags().StringArrayVar(&keys, "recipient", nil,
		"encrypt only for this age or SSH public `KEY`; may be repeated")
	command.Flags().BoolVar(&plain, "plain", false, "do not encrypt; whoever reads the file owns the cluster")
	command.AddCommand(a.listBackupsCommand(), a.verifyCommand())
	return command
}

// slip matches what is more likely meant as a command, a flag or standard output than as a file.
var slip = regexp.MustCompile(`^(\s*|-.*|[\pL?]+|(list|ls|show|dry|verify|restore)[-_ ][\pL -]+)$`)

func checkBackupName(name string) error {
	if !slip.MatchString(name) {
		return nil
	}
	return fail.Hint(fmt.Errorf("%q looks like a command or a flag, and is not taken for a file", name),
		"Name a file with an ending or a folder, such as mgmt.age or ./mgmt. The subcommands are list and verify, and a backup "+
			"cannot go to standard output.")
}

func (a *app) listBackupsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the backups in the bucket and on this machine",
		Long:    "It looks in the current folder and the state directory, and needs no cluster.",
		Example: "  bootstrap backup list --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			entries, places, err := a.ListBackups(command.Context())
			if err != nil && len(entries) == 0 {
				return err
			}
			text := "There is no backup under this cluster's name in any of these places:\n  " + strings.Join(places, "\n  ") + "\n"
			rows := [][]string{{"TAKEN", "KIND", "SIZE", "PLACE"}}
			for _, e := range entries {
				rows = append(rows, []string{e.Taken.Format(time.RFC3339), string(e.Kind), fmt.Sprintf("%.1f MB", float64(e.Size)/1e6), e.Place})
			}
			if len(entries) > 0 {
				text = report.Table(rows)
			}
			return errors.Join(err, a.Out.Listing(struct {
				Backups []backup.Entry `json:"backups"`
			}{entries}, text))
		},
	}
}

func (a *app) verifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "verify FILE|URL|latest",
		Short:   "Check that a backup is whole, and say what its etcd holds",
		Long:    "It needs no cluster.",
		Example: "  bootstrap backup verify mgmt-2026-01-31T020000.tar.gz.age",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			read, err := a.InspectBackup(command.Context(), args[0], a.Identity)
			if err != nil {
				return err
			}
			text := fmt.Sprintf("%s is whole: cluster %s, Kubernetes %s, taken %s\n",
				read.Place, read.Cluster, read.Kubernetes, read.Created.Format(time.RFC3339))
			etcd := read.Etcd
			text += fmt.Sprintf("etcd: revision %d, keys %d, nodes %d, namespaces %d, pods %d, "+
				"Secrets %d, Rancher's clusters %d\n",
				etcd.Revision, etcd.Keys, etcd.Nodes, etcd.Namespaces, etcd.Pods, etcd.Secrets, etcd.RancherClusters)
			if etcd.Namespaces == 0 {
				a.Warn("the snapshot has no namespace under /registry, where every Kubernetes cluster has some")
			}
			return a.Out.Result(read, a.Out.Clean(text))
		},
	}
	return command
}
