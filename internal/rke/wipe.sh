#!/bin/sh
# Takes Kubernetes off a node, and leaves Docker and the tools. It can be cut off and run again: the CA, by which
# the node is known to be ours, goes last. $pods is the pod range. With $snapshots set, etcd's recurring snapshots go too,
# and the one that a killed backup or restore has left. A restore wipes without it, since its data waits there.
set -eu

if command -v docker >/dev/null; then
	systemctl start docker.service
	# These are RKE's too, and carry no label.
	helpers='etcd-(rolling-snapshots|fix-perm|snapshot-once)|(cert|file)-deployer|rke-(bundle-cert|log-linker|log-cleaner|selinux-checker|port-checker|.*-port-listener)'
	# The kubelet goes first, so that it starts no pod again.
	docker rm --force --volumes kubelet >/dev/null 2>&1 || true
	{
		docker ps --all --quiet --filter label=io.rancher.rke.container.name
		docker ps --all --quiet --filter label=io.kubernetes.pod.name
		docker ps --all --quiet --filter "name=^/?($helpers)\$"
	} | sort -u | xargs -r docker rm --force --volumes >/dev/null
fi
# Whatever still runs in a pod's cgroup. A process that this machine cannot see is listed as 0.
find /sys/fs/cgroup -path '*kubepods*' -name cgroup.procs -exec cat {} + 2>/dev/null | sort -u | grep -vx 0 | xargs -r kill -KILL 2>/dev/null || true

mounts() { awk '$2 ~ "^(/var/lib/kubelet/|/run/netns/cni-|/run/calico/)" { print $2 }' /proc/mounts | sort -r; }
mounts | while read -r mount; do umount --lazy "$mount" 2>/dev/null || true; done
# A volume that is still mounted holds someone's data, and must not be emptied with the folder around it.
if mounts | grep '^/var/lib/kubelet/' >&2; then
	echo 'these volumes are still mounted' >&2
	exit 1
fi

for link in cni0 flannel.1 vxlan.calico; do
	ip link delete "$link" 2>/dev/null || true
done
# The routes to other nodes' pods. What the kernel or DHCP has added is the machine's own network.
ip -4 route show root "${pods:?}" | grep -vE 'proto (kernel|dhcp)' | awk '{ print ($1 == "blackhole" ? $2 : $1) }' | while read -r range; do
	ip route delete "$range" || true
done
if command -v iptables-save >/dev/null; then
	# A rule that is left would send the next cluster's host ports to pods that are gone.
	iptables-save | grep -vE 'KUBE-|CNI-|cali[-:]|FLANNEL' | iptables-restore || true
fi
rm -rf --one-file-system /var/lib/cni /var/lib/calico /var/lib/rancher/rke /var/log/pods /var/log/containers /run/flannel /run/calico
[ -z "${snapshots:-}" ] || rm -rf --one-file-system /opt/rke/etcd-snapshots /opt/rke/bootstrap-transfer
# These may be disks of their own, so they are emptied and not removed.
for folder in /etc/cni/net.d /var/lib/kubelet /var/lib/etcd; do
	[ ! -d "$folder" ] || find "$folder" -xdev -mindepth 1 -delete
done
[ ! -d /etc/kubernetes ] || find /etc/kubernetes -xdev ! -type d ! -name kube-ca.pem -delete
rm -rf --one-file-system /etc/kubernetes
