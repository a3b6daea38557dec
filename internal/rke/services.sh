#!/bin/sh
# Prints whether etcd has data here, and whether there is a Docker to ask for its containers.
set -eu
[ ! -d /var/lib/etcd/member ] || echo etcd-data
command -v docker >/dev/null || exit 0
# A request would start a stopped daemon through its socket, and looking must change nothing.
systemctl --quiet is-active docker.service || {
	echo 'Docker is not running' >&2
	exit 1
}
echo docker
