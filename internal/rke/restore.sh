#!/bin/sh
# Makes this node's data for a new etcd cluster from the snapshot at $file, and leaves it beside the snapshot.
set -eu
folder=$(dirname "${file:?}")
rm -rf "$folder/restored"
docker run --rm --network none --env ETCDCTL_API=3 --volume "$folder:/transfer:z" --entrypoint /usr/local/bin/etcdctl "${image:?}" \
	snapshot restore "/transfer/$(basename "$file")" --data-dir /transfer/restored --skip-hash-check="${raw:?}" \
	--name "${name:?}" --initial-advertise-peer-urls "${peer:?}" --initial-cluster "${members:?}" --initial-cluster-token etcd-cluster-1
