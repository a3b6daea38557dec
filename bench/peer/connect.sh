#!/bin/bash
# For the scripts on the laptop to source: an `ssh` that shares one connection to each host, and closes them at the end.
# shellcheck disable=SC2154 # the variables come from `settings`

cat >ssh_config <<END
Host * !$jump
	ProxyJump $jump
Host *
	User $user
	IdentityFile $key
	StrictHostKeyChecking accept-new
	UserKnownHostsFile known_hosts
	ControlMaster auto
	ControlPath control-%h
	ControlPersist 60
	LogLevel error
END
ssh() { command ssh -F ssh_config "$@"; }
hang_up() { for host in "${nodes[@]}" "$jump"; do [ ! -e "control-$host" ] || ssh -qO exit "$host" || true; done; }
trap hang_up EXIT
