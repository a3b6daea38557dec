package cli

import (
	"context"
	"errors"

	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/run"
)

// A reader reads something of one cluster, for show.
type reader[T interface{ text() string }] = func(context.Context, *playbook.Playbook) (T, error)

// show reads something of every cluster and prints it, as text or as one JSON document. What could be read is shown despite an error.
func show[T interface{ text() string }](ctx context.Context, a *app, read reader[T]) error {
	return a.WithSelection(func(s *run.Selection) error { return showEach(ctx, a, s, read) })
}

func showEach[T interface{ text() string }](ctx context.Context, a *app, s *run.Selection, read reader[T]) error {
	all := make([]T, len(s.Targets))
	err := s.Each(func(i int, target *playbook.Playbook) (err error) {
		all[i], err = read(a.Narrated(ctx, target), target)
		return err
	})
	if a.json {
		return errors.Join(err, a.Out.PrintJSON(struct {
			Clusters []T `json:"clusters"`
		}{all}))
	}
	for _, one := range all {
		a.Out.PrintFitted(a.Out.Clean(one.text()))
	}
	return err
}
