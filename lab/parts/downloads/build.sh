#!/bin/sh
# kubectl, helm and rke at their real URLs, with checksum files in their real shapes.
set -eu
sum() { sha256sum <"$1" | head -c 64; }

kubectl=www/dl.k8s.io/release/v1.32.6/bin/linux/$ARCH/kubectl
mkdir -p "${kubectl%/*}"
# The lab's Kubernetes is 1.32.3. The copy served here reports the version that it is served as.
sed 's/v1\.32\.3/v1.32.6/g' "$KUBERNETES/bin/kubectl" >"$kubectl"
sum "$kubectl" >"$kubectl.sha256"

kubectl=www/dl.k8s.io/release/v1.31.10/bin/linux/$ARCH/kubectl
perl "$SOURCE/lengthen-version.pl" v1.31.4 v1.31.10 <"$KUBERNETES/previous/kubectl" | install -D /dev/stdin "$kubectl"
"$kubectl" version --client | grep -qx 'Client Version: v1.31.10'
sum "$kubectl" >"$kubectl.sha256"

helm=www/get.helm.sh/helm-v3.19.0-linux-$ARCH.tar.gz
mkdir -p "${helm%/*}"
install -D "$KUBERNETES/bin/helm" "$WORK/linux-$ARCH/helm"
tar -C "$WORK" -c "linux-$ARCH" | gzip -1 >"$helm"
sum "$helm" >"$helm.sha256"
echo "$(sum "$helm")  ${helm##*/}" >"$helm.sha256sum"

# github.com redirects to this host.
rke=www/release-assets.githubusercontent.com/rancher/rke/releases/download/v1.8.6/rke_linux-$ARCH
install -D "$RKE/bin/rke" "$rke"
echo "$(sum "$rke") ${rke##*/}" >"${rke%/*}/sha256sum.txt"
