package download

import "context"

type permitKey struct{}

// WithPermit returns a context in which nothing is fetched from the network unless permit returns nil for it.
func WithPermit(ctx context.Context, permit func(ctx context.Context, what string) error) context.Context {
	return context.WithValue(ctx, permitKey{}, permit)
}

// Permitted asks the context's permit, if it has one. Code that reaches the network without a Client calls it too.
func Permitted(ctx context.Context, what string) error {
	if permit, ok := ctx.Value(permitKey{}).(func(context.Context, string) error); ok {
		return permit(ctx, what)
	}
	return nil
}
