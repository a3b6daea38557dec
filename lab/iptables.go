package lab

import "testing"

// RemoveIptables makes the machine like a minimal image, which has no iptables. Its own mirror offers the package.
func (m *Machine) RemoveIptables(t testing.TB) {
	t.Helper()
	m.MustRun(t, `if command -v dpkg; then dpkg --purge iptables; else rpm --erase --nodeps "$(rpm --query --whatprovides iptables)"; fi`)
}
