#!/bin/sh
# The real CoreDNS, under the names of the images that RKE and RKE2 deploy.
set -eu
version=1.8.4
if command -v micromamba; then
	micromamba create -qy -p "$WORK/env" -c conda-forge "coredns=$version"
	cp "$WORK/env/bin/coredns" "$WORK"
else
	archive=coredns_${version}_linux_$ARCH.tgz
	url=https://github.com/coredns/coredns/releases/download/v$version/$archive
	(cd "$WORK" && curl -fsSL --retry 3 -O "$url" && echo "$(curl -fsSL --retry 3 "$url.sha256" | head -c 64)  $archive" | sha256sum --check && tar -xzf "$archive")
fi
cp -a "$IMAGES/network" "$WORK/root"
rm -r "$WORK/root/usr/lib/cni"
install "$WORK/coredns" "$WORK/root/workload"
sh "$SOURCE/../publish-image.sh" "$WORK/root" rancher/mirrored-coredns-coredns rancher/hardened-coredns
