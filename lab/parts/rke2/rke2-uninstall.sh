#!/bin/sh
# Removes RKE2 with its settings and data, snapshots included. As in the real script, the prefix is
# written here, so an installer that unpacks elsewhere has to rewrite it.
set -e
[ "$(id -u)" = 0 ] || { echo "${0##*/}: must be run as root" >&2 && exit 1; }
: "${INSTALL_RKE2_ROOT:="/usr/local"}"

killall=$(dirname "$0")/rke2-killall.sh
[ ! -e "$killall" ] || "$killall"
trap 'rm -f "$INSTALL_RKE2_ROOT/bin/rke2-uninstall.sh"' EXIT
for unit in rke2-server rke2-agent; do
	systemctl disable $unit || true
	systemctl reset-failed $unit || true
done
systemctl daemon-reload

find "$INSTALL_RKE2_ROOT/lib/systemd/system" /etc/systemd/system \( -name 'rke2-*.service' -o -name 'rke2-*.env' \) -delete
rm -rf "$INSTALL_RKE2_ROOT/bin/rke2" "$INSTALL_RKE2_ROOT/bin/rke2-killall.sh" "$INSTALL_RKE2_ROOT/share/rke2"
rm -rf /etc/rancher/rke2 /etc/rancher/node /etc/cni /opt/cni/bin /var/lib/cni /var/log/pods /var/log/containers
rm -rf --one-file-system /var/lib/kubelet || true
rm -rf "${RKE2_DATA_DIR:-/var/lib/rancher/rke2}"
rmdir /etc/rancher /var/lib/rancher || true
