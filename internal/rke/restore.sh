#!/bin/sh
# Makes this node's etcd data from the snapshot at $file, as a member of a new etcd cluster.
set -eu
mkdir -p /var/lib/etcd
docker run --rm --network none --env ETCDCTL_API=3 --volume /var/lib/etcd:/data:z --volume "${file:?}:/snapshot.db:z" \
	--entrypoint /usr/local/bin/etcdctl "${image:?}" snapshot restore /snapshot.db --data-dir /data/restored --skip-hash-check="${raw:?}" \
	--name "${name:?}" --initial-advertise-peer-urls "${peer:?}" --initial-cluster "${members:?}" --initial-cluster-token etcd-cluster-1
mv /var/lib/etcd/restored/member /var/lib/etcd/member
rm -rf /var/lib/etcd/restored "$file"
