#!/bin/bash
# rke-cluster.sh kubernetes|rancher: builds the cluster from the first node, with the released rke, helm and kubectl.
# shellcheck disable=SC2154 # the variables come from `settings`
set -euo pipefail
# shellcheck source=/dev/null
. ./settings
# shellcheck source=/dev/null
. ./rancher.sh
goal=$1

kubernetes() {
	# shellcheck disable=SC2086 # any number of flags
	rke up $rke_flags
	install -D -m 600 kube_config_cluster.yml ~/.kube/config
	kubectl wait --for condition=Ready --timeout 10m nodes --all
	kubectl -n kube-system rollout status daemonset/canal deployment/coredns
	kubectl -n ingress-nginx rollout status daemonset/nginx-ingress-controller
	echo 'Kubernetes is ready'
}

if [ "$goal" = kubernetes ]; then
	kubernetes
	exit
fi
charts_and_certificates &
job=$!
kubernetes
wait $job
cert_manager &
job=$!
rancher
log_in "${nodes[0]}"
wait $job
