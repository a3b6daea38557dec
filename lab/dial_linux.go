package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// dialFrom opens the socket while this thread is in the namespace. The socket stays there.
// The address must be an IP: for a name, the dialer would use other threads.
func dialFrom(ctx context.Context, namespace, network, address string) (net.Conn, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, homeErr := os.Open("/proc/thread-self/ns/net")
	there, thereErr := os.Open(namespace)
	defer func() { _, _ = home.Close(), there.Close() }()
	if err := errors.Join(homeErr, thereErr); err != nil {
		return nil, err
	}
	if err := unix.Setns(int(there.Fd()), unix.CLONE_NEWNET); err != nil {
		return nil, fmt.Errorf("entering %s: %w", namespace, err)
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
		panic(fmt.Errorf("a thread is stuck in %s: %w", namespace, err))
	}
	return conn, err
}
