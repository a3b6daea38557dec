#!/bin/bash
# rke.sh kubernetes|rancher|again: what a user of RKE 1 could script in place of bootstrap. It runs on the laptop,
# in a folder that holds these scripts, the file `settings`, and bootstrap's own rke.yaml.
# shellcheck disable=SC2154,SC2029 # the variables come from `settings`, and are meant to be expanded here
set -euo pipefail
# shellcheck source=/dev/null
. ./settings
# shellcheck source=/dev/null
. ./connect.sh
goal=$1 first=${nodes[0]}

if [ "$goal" = again ]; then
	ssh "$first" "cd peer && rke up $rke_flags"
	exit
fi

# RKE logs in to every node from the first, with a key of its own.
ssh-keygen -q -t ed25519 -N '' -f rke_key
{
	cat rke.yaml
	echo "kubernetes_version: $kubernetes_version-rancher1-1"
	echo "ssh_key_path: rke_key"
	echo "authentication: {strategy: x509, sans: [$name]}"
	echo "nodes:"
	for node in "${nodes[@]}"; do echo "  - {address: $node, user: $user, role: [controlplane, etcd, worker]}"; done
} >cluster.yml

# One login to the jump host, which the nodes' connections share.
ssh -fN "$jump"
jobs=()
for node in "${nodes[@]}"; do
	tar -c settings rke-node.sh rke-cluster.sh rancher.sh cluster.yml rke_key rke_key.pub |
		ssh "$node" 'mkdir peer && cd peer && tar -x && sudo bash rke-node.sh' &
	jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job"; done
ssh "$first" "cd peer && bash rke-cluster.sh $goal"
