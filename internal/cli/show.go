package cli

import (
	"context"
	"errors"

	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
)

// A reader reads something of one cluster, for show.
type reader[T interface{ text() string }] = func(context.Context, *playbook.Target) (T, error)

// show reads something of every cluster and prints it, as text or as one JSON document. What could be read is shown despite an error.
func show[T interface{ text() string }](ctx context.Context, a *app, read reader[T]) error {
	return a.withSelection(func(s *selection) error { return showEach(ctx, a, s, read) })
}

// showLive is show for what is read from the clusters themselves, which needs their state to be current.
func showLive[T interface{ text() string }](ctx context.Context, a *app, read reader[T]) error {
	return a.withCurrent(ctx, func(s *selection) error {
		return showEach(ctx, a, s, read)
	})
}

func showEach[T interface{ text() string }](ctx context.Context, a *app, s *selection, read reader[T]) error {
	all := make([]T, len(s.targets))
	err := s.each(func(i int, target *playbook.Target) (err error) {
		all[i], err = read(a.narrated(ctx, target), target)
		return err
	})
	if a.json {
		return errors.Join(err, a.out.PrintJSON(struct {
			Clusters []T `json:"clusters"`
		}{all}))
	}
	for _, one := range all {
		a.out.Print("%s", a.out.Clean(one.text()))
	}
	return err
}
