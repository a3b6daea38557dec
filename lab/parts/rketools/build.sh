#!/bin/sh
# The stand-in for the rke-tools image: the scripts here, and lab/cmd/rke-tools under its two names.
set -eu
root=$WORK/root
cp -a "$IMAGES/tools" "$root"
install -D -t "$root/opt/rke-tools" "$SOURCE/entrypoint.sh"
install "$SOURCE/cert-deployer" "$SOURCE/nc" "$root/bin/"
# Not in /opt/rke-tools, a volume that Docker copies for every container.
go build -C "$SOURCE/../../cmd/rke-tools" -buildvcs=false -ldflags '-s -w' -o "$root/usr/bin/rke-tools" .
ln -s /usr/bin/rke-tools "$root/opt/rke-tools/rke-etcd-backup"
ln -s rke-tools "$root/usr/bin/nginx-proxy"
sh "$SOURCE/../publish-image.sh" "$root" rancher/rke-tools
