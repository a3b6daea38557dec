package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/access"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
)

func (a *app) accessCommand() *cobra.Command {
	return group("access", "Give one person a kubeconfig that expires, and take it back",
		a.grantCommand(),
		&cobra.Command{
			Use:     "list",
			Short:   "List who has been granted access, in which role and until when",
			Example: "  bootstrap access list --json",
			Args:    cobra.NoArgs,
			RunE:    a.listGrants,
		},
		&cobra.Command{
			Use:     "revoke NAME",
			Short:   "End a person's access within seconds",
			Long:    "It does not ask, and waits for no lock. A name that has no grant is an error.",
			Example: "  bootstrap access revoke alice@example.com",
			Args:    cobra.ExactArgs(1),
			RunE:    a.revoke,
		})
}

func (a *app) grantCommand() *cobra.Command {
	var role, ttl string
	command := &cobra.Command{
		Use:   "grant NAME --role admin|view",
		Short: "Print a kubeconfig for one person, with a role and a lifetime",
		Long: "NAME is a login or an e-mail address, and the API server's audit log shows it.\n" +
			"The kubeconfig goes to stdout and is stored nowhere. The person's earlier one stops working.",
		Example: "  bootstrap access grant alice@example.com --role view --ttl 8h > alice.kubeconfig",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			request, err := access.ParseRequest(args[0], role, ttl)
			if err != nil {
				return err
			}
			issued, kubeconfig, err := a.Grant(command.Context(), request)
			if err != nil {
				return err
			}
			if len(issued.Replaced) > 0 {
				a.Out.Progress("The earlier grant to %s is revoked.\n", issued.Name)
			}
			a.Out.Progress("%s has the role %s until %s, as %s\n",
				issued.Name, issued.Role, issued.Expires.Format(time.RFC3339), issued.User)
			return a.Out.Result(struct {
				access.Issued
				Kubeconfig string `json:"kubeconfig"`
			}{issued, string(kubeconfig)}, string(kubeconfig))
		},
	}
	command.Flags().StringVar(&role, "role", "",
		"the `ROLE`: admin may do anything, and view reads nodes and workloads but no Secret")
	command.Flags().StringVar(&ttl, "ttl", "8h", "end the access after this `TIME`, from 10m to 365d")
	return command
}

func (a *app) listGrants(command *cobra.Command, _ []string) error {
	grants, err := a.Grants(command.Context())
	if err != nil {
		return err
	}
	rows := [][]string{{"NAME", "ROLE", "STATE", "EXPIRES", "USER IN THE AUDIT LOG"}}
	for _, grant := range grants {
		expires := "-"
		if !grant.Expires.IsZero() {
			expires = grant.Expires.Format(time.RFC3339)
		}
		rows = append(rows, []string{grant.Name, string(grant.Role), grant.State, expires, grant.User})
	}
	text := report.Table(rows)
	if len(grants) == 0 {
		text = "Nobody has a grant.\n"
	}
	return a.Out.Listing(struct {
		Grants []access.Grant `json:"grants"`
	}{grants}, a.Out.Clean(text))
}

func (a *app) revoke(command *cobra.Command, args []string) error {
	name, err := access.ParseName(args[0])
	if err != nil {
		return err
	}
	ended, err := a.Revoke(command.Context(), name)
	if err != nil {
		return err
	}
	return a.Out.Result(struct {
		Revoked []access.Grant `json:"revoked"`
	}{ended}, fmt.Sprintf("The access of %s is revoked.\n", name))
}
