package build

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// hostPackages is what the recipes and a running lab need from the host.
const hostPackages = "mmdebstrap debian-archive-keyring apt-utils iproute2 nftables openssh-client openssl gpg gpg-agent rpm createrepo-c curl ca-certificates"

func (b Builder) installHostPackages(ctx context.Context) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("the lab builds on Debian or Ubuntu only: %w", err)
	}
	packages := strings.Fields(hostPackages)
	// dpkg-query fails for a package it has never seen, and the count below covers that.
	states, _ := exec.CommandContext(ctx, "dpkg-query", append([]string{"-W", "-f=${db:Status-Abbrev}\n"}, packages...)...).Output()
	if strings.Count(string(states), "ii") == len(packages) {
		return nil
	}
	b.say("installing %s", hostPackages)
	install := append([]string{"install", "-qq", "-y", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"}, packages...)
	for _, args := range [][]string{{"update", "-qq"}, install} {
		apt := exec.CommandContext(ctx, "apt-get", args...)
		apt.Env = append(apt.Environ(), "DEBIAN_FRONTEND=noninteractive")
		if output, err := apt.CombinedOutput(); err != nil {
			return fmt.Errorf("apt-get %s: %w\n%s", args[0], err, output)
		}
	}
	return nil
}
