#!/bin/sh
# Prints whether etcd has data here, then "container NAME STATE IMAGE" for each container that is not a pod's.
set -eu
[ ! -d /var/lib/etcd/member ] || echo etcd-data
command -v docker >/dev/null || exit 0
# The client would start a stopped daemon through its socket, and looking must change nothing.
systemctl --quiet is-active docker.service || {
	echo 'Docker is not running' >&2
	exit 1
}
containers=$(docker ps --all --format 'container {{.Names}} {{.State}} {{.Image}}')
printf '%s\n' "$containers" | grep -v '^container k8s_' || true
