# shellcheck shell=sh
# Prints the files whose secrets a log may quote, each ended by a NUL. They go into no archive.
for file in /var/lib/rancher/rke2/server/token /var/lib/rancher/rke2/server/agent-token /etc/rancher/node/password \
	/etc/rancher/rke2/config.yaml /etc/rancher/rke2/config.yaml.d/* /etc/rancher/rke2/registries.yaml \
	/var/lib/rancher/rke2/server/cred/encryption-config.json /etc/kubernetes/ssl/encryption.yaml \
	/root/.docker/config.json /var/lib/kubelet/config.json; do
	if [ -f "$file" ]; then
		head -c 1048576 "$file"
		printf '\000'
	fi
done
