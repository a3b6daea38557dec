#!/bin/bash
# Copies Docker's images into the store of containerd's CRI.
set -euo pipefail
mapfile -t images < <(docker images --format '{{.Repository}}:{{.Tag}}')
docker save "${images[@]}" | ctr --namespace k8s.io images import -

# cri-dockerd takes the sandbox's image from RKE. containerd has a name of its own for it.
sandbox=$(containerd --config /etc/lab/containerd.toml config dump | sed -n 's/^ *sandbox_image = "\(.*\)"/\1/p')
pause=$(printf '%s\n' "${images[@]}" | grep 'pause:')
ctr --namespace k8s.io images tag --force "docker.io/$pause" "$sandbox"
