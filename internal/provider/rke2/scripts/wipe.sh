# shellcheck shell=sh disable=SC2154
# The stages of taking a cluster off a node; the caller appends the ones to run.
set -eu

stop_everything() {
	for name in rke2-server rke2-agent rke2-restore; do
		systemctl --quiet disable "$name.service" 2>/dev/null || true
		systemctl stop "$name.service" 2>/dev/null || true
		systemctl reset-failed "$name.service" 2>/dev/null || true
	done
	for script in "$prefix/bin/rke2-killall.sh" /usr/bin/rke2-killall.sh; do
		[ ! -x "$script" ] || "$script" >/dev/null 2>&1 </dev/null || true
	done
	rm -f /run/bootstrap-rke2.started
}

# Leaves the images, the snapshots and the manifests. Keys that are newer than a restored etcd's would stop RKE2.
forget_cluster() {
	if [ -d "$data/server" ]; then
		find "$data/server" -mindepth 1 -maxdepth 1 ! -name db ! -name manifests -exec rm -rf {} +
		[ ! -d "$data/server/db" ] || find "$data/server/db" -mindepth 1 -maxdepth 1 ! -name snapshots -exec rm -rf {} +
	fi
	rm -f "$data"/agent/*.crt "$data"/agent/*.key "$data"/agent/*.kubeconfig "$data"/agent/etc/*load-balancer*.json "$etc/rke2.yaml"
}

# empty DIRECTORY leaves one that is a mount point, and never reaches into a volume that is still mounted.
empty() {
	[ -d "$1" ] || return 0
	find "$1/" -mindepth 1 -maxdepth 1 ! -name lost+found -exec rm -rf --one-file-system {} +
	rmdir "$1" 2>/dev/null || true
}

# rke2-uninstall.sh would remove the SELinux policy, which the next installation needs, and it removes config.yaml
# before the data. Here that goes last, so that a wipe that was cut off still finds a node of this cluster.
remove_everything() {
	awk '$2 ~ "^/var/lib/kubelet/" { print $2 }' /proc/self/mounts | sort -r | xargs -r -n 1 umount
	# Routes to other nodes' pods would look like a network in use. What the kernel or DHCP has added is the machine's own.
	ip -4 route show root "$pods" | grep -vE 'proto (kernel|dhcp)' | awk '{ print ($1 == "blackhole" ? $2 : $1) }' | while read -r range; do
		ip route delete "$range" || true
	done
	for directory in "$data" /var/lib/kubelet /var/lib/cni /etc/cni /opt/cni/bin /var/log/pods /var/log/containers /etc/rancher/node; do
		empty "$directory"
	done
	rm -rf "$prefix"/.rke2-* "$prefix/share/rke2" "$prefix"/lib/systemd/system/rke2-* "$units"/rke2-*.service \
		/etc/systemd/system/rke2-server.service.d /etc/systemd/system/rke2-agent.service.d \
		/etc/sysctl.d/60-rke2-cis.conf /etc/NetworkManager/conf.d/rke2-canal.conf \
		"$prefix/bin/rke2-uninstall.sh" "$prefix/bin/rke2-killall.sh" "$prefix/bin/rke2"
	# An Ansible role masks the unit of the other role, which the node may get next.
	systemctl --quiet unmask rke2-server.service rke2-agent.service 2>/dev/null || true
	systemctl daemon-reload
	empty "$etc"
}
