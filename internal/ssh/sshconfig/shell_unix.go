//go:build !windows

package sshconfig

import (
	"cmp"
	"context"
	"os"
	"os/exec"
)

// ShellCommand prepares a command line from the file for the user's shell, as ssh does.
func ShellCommand(ctx context.Context, line string) *exec.Cmd {
	return exec.CommandContext(ctx, cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", line)
}
