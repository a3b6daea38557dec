package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bootstrap-k8s/bootstrap/internal/lifecycle"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/report"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
)

func (a *app) certsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "certs",
		Short:   "List when each certificate expires, or renew them",
		Long:    "The dates are those of the certificates that the services serve.",
		Example: "  bootstrap certs\n  bootstrap certs rotate",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.WithCurrent(command.Context(), func(s *run.Selection) error { return a.OnOne(command.Context(), s, a.listCertificates) })
		},
	}
	command.AddCommand(&cobra.Command{
		Use:     "rotate",
		Short:   "Renew the certificates of Kubernetes and of the ingress",
		Long:    "The CAs stay the same. It also works after the certificates have expired.",
		Example: "  bootstrap certs rotate --yes",
		Args:    cobra.NoArgs,
		RunE:    a.stream(a.Rotate),
	})
	return command
}

func (a *app) listCertificates(ctx context.Context, target *playbook.Playbook) error {
	if err := a.Refusal(target); err != nil {
		return err
	}
	all, err := lifecycle.Expiries(ctx, target.Target)
	if err != nil {
		return err
	}
	rows := [][]string{{"CERTIFICATE", "SERVED BY", "EXPIRES"}}
	for _, e := range all {
		when := fmt.Sprintf("%s, in %.0f days", e.Expires.Format(time.DateOnly), time.Until(e.Expires).Hours()/24)
		if e.Expires.Before(time.Now()) {
			when = e.Expires.Format(time.DateOnly) + ", EXPIRED"
		}
		rows = append(rows, []string{e.Name, cmp.Or(e.Node, "-"), cmp.Or(e.Problem, when)})
	}
	return a.Out.Listing(struct {
		Certificates []lifecycle.Expiry `json:"certificates"`
	}{all}, a.Out.Clean(report.Table(rows)))
}
