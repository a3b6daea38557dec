#!/bin/sh
# bin/: etcd and the reference image registry, unpacked from the host's distribution without installing them.
set -eu
(cd "$WORK" && apt-get download etcd-server docker-registry)
for deb in "$WORK"/*.deb; do dpkg-deb --extract "$deb" "$WORK/root"; done
install -D -t bin "$WORK/root/usr/bin/etcd" "$WORK/root/usr/bin/docker-registry"
