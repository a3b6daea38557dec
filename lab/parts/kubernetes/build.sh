#!/bin/sh
# bin/: the Kubernetes programs and helm. previous/: the programs of the minor version before.
set -eu
kubernetes=1.32.3 previous=1.31.4 helm=3.19.0
programs='kubectl kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet'

from_conda_forge() {
	micromamba create -qy -p "$WORK/env" -c conda-forge "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" "kubernetes-helm=$helm"
	for program in $programs helm; do install "$WORK/env/bin/$program" bin/; done
	micromamba create -qy -p "$WORK/previous" -c conda-forge "kubernetes-server=$previous" "kubernetes-client=$previous"
	for program in $programs; do install "$WORK/previous/bin/$program" previous/; done
}

# download URL FILE: fetches a file and checks it against the hash published beside it.
download() {
	curl -fsSL --retry 3 -o "$2" "$1"
	echo "$(curl -fsSL --retry 3 "$1.sha256")  $2" | sha256sum --check --quiet
}

from_official_downloads() {
	for program in $programs; do
		download "https://dl.k8s.io/release/v$kubernetes/bin/linux/$ARCH/$program" "bin/$program"
		download "https://dl.k8s.io/release/v$previous/bin/linux/$ARCH/$program" "previous/$program"
	done
	download "https://get.helm.sh/helm-v$helm-linux-$ARCH.tar.gz" "$WORK/helm.tar.gz"
	tar -xzf "$WORK/helm.tar.gz" -C bin --strip-components=1 "linux-$ARCH/helm"
	chmod 755 bin/* previous/*
}

mkdir bin previous
if command -v micromamba; then from_conda_forge; else from_official_downloads; fi
