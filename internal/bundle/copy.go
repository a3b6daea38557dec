package bundle

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"sync/atomic"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// together is how many transfers run at once.
const together = 4

var errWrongContent = errors.New("the content does not match its checksum")

// copyChecked copies no more than the member's size.
func copyChecked(ctx context.Context, to io.Writer, from io.Reader, m Member) error {
	hash := sha256.New()
	size, err := io.CopyBuffer(io.MultiWriter(to, hash), cancellable{ctx, io.LimitReader(from, m.Size)}, make([]byte, min(m.Size+1, 256<<10)))
	if err == nil && (size != m.Size || hex.EncodeToString(hash.Sum(nil)) != m.SHA256) {
		return errWrongContent
	}
	return err
}

type cancellable struct {
	ctx  context.Context
	from io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if c.ctx.Err() != nil {
		return 0, context.Cause(c.ctx)
	}
	return c.from.Read(p)
}

// A meter reports the progress of several goroutines as one.
type meter struct {
	ctx   context.Context
	what  string
	total int64
	done  atomic.Int64
}

func newMeter(ctx context.Context, what string, members []Member) *meter {
	m := &meter{ctx: ctx, what: what}
	for _, member := range members {
		m.total += member.Size
	}
	return m
}

func (m *meter) add(size int64) {
	if m.ctx.Err() == nil {
		step.Progress(m.ctx, m.what, m.done.Add(size), m.total)
	}
}
