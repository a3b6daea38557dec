#!/bin/sh
# snapshots.sh CACHE DIRECTORY: saves and restores a real etcd with the commands that RKE v1.8.6 gives.
# It runs in network and process namespaces of its own, with the images unpacked in DIRECTORY.
set -eux
cd "$2"
mkdir etcd tools
tar -xf "$1/images/repositories/rancher/mirrored-coreos-etcd" -C etcd
tar -xf "$1/rketools/repositories/rancher/rke-tools" -C tools
ip link set lo up
mkdir -p tools/backup tools/etc/kubernetes tools/dev
touch tools/dev/null
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=node -addext subjectAltName=IP:127.0.0.1 -keyout etcd/key -out etcd/cert
cp etcd/key etcd/cert tools
cp -al tools peer
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

etcdctl() { chroot etcd /usr/local/bin/etcdctl --cacert /cert --cert /cert --key /key "$@"; }
on() { root=$1 && shift && chroot "$root" /opt/rke-tools/rke-etcd-backup etcd-backup "$@"; }
with_tls() { on "$@" --cacert /cert --cert /cert --key /key; }
refused() { if "$@"; then exit 1; fi; }
eventually() {
	for _ in $(seq 300); do
		if "$@"; then return; fi
		sleep 0.1
	done
	exit 1
}
start_etcd() {
	chroot etcd /usr/local/bin/etcd --data-dir "$1" --listen-client-urls https://127.0.0.1:2379 --advertise-client-urls https://127.0.0.1:2379 \
		--listen-peer-urls http://127.0.0.1:2380 --client-cert-auth --trusted-ca-file /cert --cert-file /cert --key-file /key 2>etcd.log &
	etcd=$!
	eventually etcdctl endpoint health
}

start_etcd /data
etcdctl put key before
echo state >tools/etc/kubernetes/one.rkestate
with_tls tools save --name one --endpoints=127.0.0.1:2379 --once
[ "$(ls tools/backup)" = one.zip ]
[ ! -e tools/etc/kubernetes/one.rkestate ]
on tools extractstatefile --name one
[ "$(cat tools/tmp/cluster.rkestate)" = state ]
refused with_tls tools save --name remote --once --s3-backup=true
refused with_tls tools serve --name absent
etcdctl put key after

# Recurring: nothing before the first period, and only expired snapshots go.
refused timeout 1 chroot tools /opt/rke-tools/rke-etcd-backup etcd-backup save --cacert /cert --cert /cert --key /key --creation=1h
[ "$(ls tools/backup)" = one.zip ]
old=tools/backup/2001-01-01T00:00:00Z_etcd.zip
touch $old
chroot tools /opt/rke-tools/rke-etcd-backup etcd-backup save --cacert /cert --cert /cert --key /key --creation=1s --retention=1h &
eventually test ! -e $old
kill $!
recurring=$(basename "$(find tools/backup -name '*_etcd.zip' | head -n 1)" .zip)
[ -s "tools/backup/$recurring.zip" ]
refused on tools extractstatefile --name "$recurring"

kill -9 "$etcd"
wait "$etcd" || true
chroot tools /opt/rke-tools/rke-etcd-backup etcd-backup serve --name one --cacert /cert --cert /cert --key /key &
eventually with_tls peer download --name one --local-endpoint 127.0.0.1
refused with_tls peer download --name absent --local-endpoint 127.0.0.1
kill $!
wait $! || true
chroot peer sh -c '/usr/local/bin/etcdctl snapshot restore /backup/one --data-dir=/restored --initial-cluster=default=http://127.0.0.1:2380 --initial-advertise-peer-urls=http://127.0.0.1:2380'
mv peer/restored etcd
start_etcd /restored
[ "$(etcdctl get key --print-value-only)" = before ]

on peer delete --name one --cleanup
[ -e peer/backup/one ]
on tools delete --name one --cleanup
[ ! -e tools/backup/one ]
[ -e tools/backup/one.zip ]
on tools delete --name one
[ ! -e tools/backup/one.zip ]
