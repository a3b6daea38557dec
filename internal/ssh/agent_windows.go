package ssh

import (
	"cmp"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
)

func dialAgent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	socket = filepath.FromSlash(cmp.Or(socket, `\\.\pipe\openssh-ssh-agent`))
	if strings.Contains(socket, `\.\pipe\`) {
		return os.OpenFile(`\\`+strings.TrimLeft(socket, `\`), os.O_RDWR, 0)
	}
	return new(net.Dialer).DialContext(ctx, "unix", socket)
}
