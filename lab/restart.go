package lab

import (
	"context"
	"errors"
	"os"
)

// Restart ends a node's processes without warning, as a power cut does, and boots it again from its disk.
// Unlike after a power cut, no write is lost, and the kernel keeps its settings.
func (m *Machine) Restart(ctx context.Context) error {
	if err := retry(ctx, func() error { return endProcesses(ctx, []string{m.lab.namespace(m.Name)}) }); err != nil {
		return err
	}
	if err := m.boot(); err != nil {
		return err
	}
	return m.awaitBoot(ctx)
}

// Reboot runs `systemctl reboot` on a machine, and returns when it has booted again.
func (m *Machine) Reboot(ctx context.Context) error {
	path := m.lab.path(m.Name, "boot_id")
	before, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	_, refusal := m.Run("systemctl reboot") // the shutdown may end this very command
	err = retry(ctx, func() error {
		if now, err := os.ReadFile(path); err != nil || string(now) == string(before) {
			return errors.Join(errors.New(m.Name+" has not booted again"), err, refusal)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return m.awaitBoot(ctx)
}
