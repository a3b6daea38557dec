#!/bin/bash
# rke2-cluster.sh prepare|install: runs on the first node, once while the servers start and once when all have joined.
# shellcheck disable=SC2154 # the variables come from `settings`
set -euo pipefail
# shellcheck source=/dev/null
. ./settings
# shellcheck source=/dev/null
. ./rancher.sh

if [ "$1" = prepare ]; then
	charts_and_certificates
	exit
fi

# Traefik has no admission webhook, so the charts need not wait for it or for the last node's pods.
cert_manager &
job=$!
rancher --set auditLog.enabled=true,ingress.ingressClassName=traefik
kubectl wait --for condition=Ready --timeout 10m nodes --all
# RKE2 installs its own charts in the background, so their objects may not be there yet.
retry kubectl -n kube-system wait --for "jsonpath={.status.numberReady}=${#nodes[@]}" daemonset/rke2-canal daemonset/rke2-traefik
retry kubectl -n kube-system rollout status deployment/rke2-coredns-rke2-coredns
# Each node's Traefik takes up the route and the certificate in its own time.
log_in "${nodes[@]}"
wait $job
