package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

func TestMinimalImagesArePreparedForRKE2(t *testing.T) {
	l := lab.Start(t, lab.Options{Nodes: 3})
	debian, rocky := l.Nodes[0], l.Nodes[1]
	rocky.BecomeRedHat(t)
	l.Nodes[2].BecomeSUSE(t)
	for _, node := range l.Nodes {
		node.RemoveIptables(t)
	}
	nodes := []string{"--node-ips", addresses(l), "--ssh-key-path", l.KeyPath, "--ssh-proxy-host", l.Jump.Address}
	refused := newUser(t, l, append(nodes, "--provider", "rke")...).run(t, 1, "up").stderr
	require.Regexp(t, `(?s)RKE 1 on openSUSE Leap 15.6.*provider: rke2`, refused)
	u := newUser(t, l, append(nodes, "--provider", "rke2")...)

	rocky.MustRun(t, `printf '#!/bin/sh\necho Enforcing\n' | install /dev/stdin /usr/local/sbin/getenforce`)
	require.Regexp(t, `(?s)package iptables\b.*package iptables-nft.*package rke2-selinux`, u.run(t, 2, "plan").stdout)
	// The lab has no rpm.rancher.io, so the policy comes as it does for a user with a mirror.
	rocky.MustRun(t, "dnf -qy --nogpgcheck --repofrompath mirror,https://packages.lab/rancher/rke2/stable/common/centos/9/noarch install rke2-selinux")

	debian.MustRun(t, "mount -t tmpfs tmpfs /sys/fs/cgroup")
	require.Contains(t, u.run(t, 1, "up", "--until", "prepare").stderr, "uses cgroup v1")
	debian.MustRun(t, "umount /sys/fs/cgroup && ! command -v iptables")

	u.run(t, 0, "up", "--until", "prepare")
	u.run(t, 0, "plan", "--until", "prepare")
	for _, node := range l.Nodes {
		node.MustRun(t, "iptables -S")
	}
}
