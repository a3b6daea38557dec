#!/bin/bash
# What a user of RKE2 could script in place of bootstrap. It runs on the laptop, in a folder that holds these scripts and the file `settings`.
# shellcheck disable=SC2154,SC2029 # the variables come from `settings`, and are meant to be expanded here
set -euo pipefail
# shellcheck source=/dev/null
. ./settings
# shellcheck source=/dev/null
. ./connect.sh
first=${nodes[0]}

openssl rand -hex 32 >token
# One login to the jump host, which the nodes' connections share.
ssh -fN "$jump"
jobs=()
for node in "${nodes[@]}"; do
	tar -c settings token rke2-node.sh rke2-cluster.sh rancher.sh |
		ssh "$node" "mkdir peer && cd peer && tar -x && sudo bash rke2-node.sh $node" &
	jobs+=($!)
done
wait "${jobs[0]}"
ssh "$first" 'cd peer && bash rke2-cluster.sh prepare' &
preparing=$!

# etcd takes one new member at a time. A start returns when that server's API answers.
for i in "${!nodes[@]}"; do
	[ "$i" = 0 ] || wait "${jobs[i]}"
	ssh "${nodes[i]}" "sudo systemctl start rke2-server && mkdir -p .kube && sudo install -o $user -m 600 /etc/rancher/rke2/rke2.yaml .kube/config"
done
wait $preparing
ssh "$first" 'cd peer && bash rke2-cluster.sh install'
