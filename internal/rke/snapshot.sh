#!/bin/sh
# Leaves a snapshot of etcd at $file, and prints its size and checksum. With $raw set it copies the database file instead.
set -eu
umask 077
mkdir -p "$(dirname "${file:?}")"
if [ -n "${raw:-}" ]; then
	cp /var/lib/etcd/member/snap/db "$file"
else
	# A member that has lost its peers still gives a snapshot, of stale data.
	docker exec etcd etcdctl endpoint health >&2
	docker exec etcd etcdctl snapshot save /var/lib/rancher/etcd/bootstrap.db >&2
	mv /var/lib/etcd/bootstrap.db "$file"
fi
echo "size $(stat -c %s "$file")"
echo "sha256 $(sha256sum <"$file" | cut -c 1-64)"
