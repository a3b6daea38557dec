//go:build !linux

package lab

import (
	"context"
	"errors"
	"net"
)

func dialFrom(context.Context, string, string, string) (net.Conn, error) {
	return nil, errors.ErrUnsupported
}
