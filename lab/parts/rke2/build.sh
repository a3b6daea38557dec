#!/bin/sh
# RKE2's release tarballs at their real URLs, with lab/cmd/rke2 as their program.
set -eu

root=$WORK/root units=$WORK/root/lib/systemd/system
install -D -t "$root/bin" "$SOURCE/rke2-killall.sh" "$SOURCE/rke2-uninstall.sh"
install -D -m 644 -t "$root/share/rke2" "$SOURCE/rke2-cis-sysctl.conf"
mkdir -p "$units"
sed 's/ROLE/server/; s/OTHER/agent/' "$SOURCE/rke2.service" >"$units/rke2-server.service"
sed 's/ROLE/agent/; s/OTHER/server/' "$SOURCE/rke2.service" >"$units/rke2-agent.service"
echo HOME=/root | tee "$units/rke2-server.env" >"$units/rke2-agent.env"

for version in v1.32.13+rke2r1 v1.35.7+rke2r1 v1.36.6+rke2r1; do
	go build -C "$SOURCE/../../cmd/rke2" -buildvcs=false -ldflags "-s -w -X main.version=$version" -o "$root/bin/rke2" .
	# github.com redirects to this host.
	release=www/release-assets.githubusercontent.com/rancher/rke2/releases/download/$version
	mkdir -p "$release"
	tar -C "$root" -c bin lib share | gzip -1 >"$release/rke2.linux-$ARCH.tar.gz"
	cp "$root/bin/rke2" "$release/rke2.linux-$ARCH"
	# As in the real list, one name is the start of another.
	(cd "$release" && sha256sum rke2.* >"sha256sum-$ARCH.txt")
done

# The channel server lists the newest release of each minor version, and release candidates under testing.
channel() { printf '{"id":"%s","type":"channel","name":"%s","latest":"%s"}' "$1" "$1" "$2"; }
mkdir -p www/update.rke2.io/v1-release
cat >www/update.rke2.io/v1-release/channels <<END
{"type":"collection","resourceType":"channels","data":[
$(channel stable v1.36.6+rke2r1), $(channel latest v1.36.6+rke2r1), $(channel testing v1.36.7-rc1+rke2r1),
$(channel v1.35 v1.35.7+rke2r1), $(channel v1.36 v1.36.6+rke2r1), {"id":"v1.37","type":"channel","name":"v1.37"}]}
END
