# shellcheck shell=sh
# Names what there is to read on this node.
echo "report system"
echo "report network"
for unit in docker containerd rke2-server rke2-agent; do
	# A unit that has been removed may still have a journal.
	if [ -n "$(timeout 10 journalctl -q -n 1 -u "$unit" 2>/dev/null)" ]; then
		echo "unit $unit"
	fi
done
if command -v docker >/dev/null; then
	echo "report docker"
	# RKE labels its containers, except those for snapshots. Those of pods are read from their files, and any others are not ours.
	timeout 10 docker ps -a --filter label=io.rancher.rke.container.name --format 'container {{.Names}}' 2>/dev/null
	timeout 10 docker ps -a --filter 'name=^etcd-.*snapshot' --format 'container {{.Names}}' 2>/dev/null
fi
if [ -x /var/lib/rancher/rke2/bin/crictl ]; then
	echo "report crictl"
fi
for file in /var/lib/rancher/rke2/agent/logs/kubelet.log /var/lib/rancher/rke2/agent/containerd/containerd.log; do
	if [ -f "$file" ]; then
		echo "file $file"
	fi
done
for file in /var/log/pods/*/*/*.log; do
	if [ -f "$file" ]; then
		echo "pod ${file#/var/log/pods/}"
	fi
done
