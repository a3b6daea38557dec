package helm

import "context"

// An Inherit may copy into values some of those that the deployed revision has.
type Inherit func(ctx context.Context, deployed, values map[string]any) error

type inheritKey struct{}

// WithInherit returns a context in which a Release that is deployed passes its values through inherit.
func WithInherit(ctx context.Context, inherit Inherit) context.Context {
	return context.WithValue(ctx, inheritKey{}, inherit)
}

// valuesAfter returns the values for the revision that would follow past.
func (r *Release) valuesAfter(ctx context.Context, past history) (map[string]any, error) {
	values, err := r.values()
	inherit, inherits := ctx.Value(inheritKey{}).(Inherit)
	if base, _ := past.split(); err == nil && inherits && base != nil {
		err = inherit(ctx, base.Config, values)
	}
	return values, err
}
