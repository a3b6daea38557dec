#!/bin/bash
# rke2-node.sh ADDRESS: installs RKE2 and the tools on one node, side by side. It runs as root.
# shellcheck disable=SC2154 # the variables come from `settings`
set -euo pipefail
# shellcheck source=/dev/null
. ./settings
address=$1 arch=$(dpkg --print-architecture) bin=/usr/local/bin jobs=()

curl -fsSLo $bin/kubectl "https://dl.k8s.io/release/$kubernetes_version/bin/linux/$arch/kubectl" &
jobs+=($!)
curl -fsSL "https://get.helm.sh/helm-$helm_version-linux-$arch.tar.gz" | tar -xzC $bin --strip-components 1 "linux-$arch/helm" &
jobs+=($!)

# The lab does not serve get.rke2.io. These are the steps of that installer's tarball method.
release=https://github.com/rancher/rke2/releases/download/${rke2_version/+/%2B} tarball=rke2.linux-$arch.tar.gz
curl -fsSL -O "$release/sha256sum-$arch.txt" -O "$release/$tarball"
sha256sum --check --quiet --ignore-missing "sha256sum-$arch.txt"
tar -xzf "$tarball" -C /usr/local
systemctl daemon-reload

mkdir -p /etc/rancher/rke2 /var/lib/rancher/rke2/server/manifests
install -m 600 /dev/stdin /etc/rancher/rke2/config.yaml <<END
token: "$(cat token)"
node-ip: $address
tls-san: [$name]
ingress-controller: traefik
END
cat >/var/lib/rancher/rke2/server/manifests/ingress-values.yaml <<END
apiVersion: helm.cattle.io/v1
kind: HelmChartConfig
metadata: {name: rke2-traefik, namespace: kube-system}
spec:
  failurePolicy: retry
  valuesContent: "tlsStore: {default: {defaultCertificate: {secretName: ingress-default-cert}}}"
END
if [ "$address" = "${nodes[0]}" ]; then
	# The first server waits for no other node, and not for the tools.
	systemctl start --no-block rke2-server
else
	echo "server: https://${nodes[0]}:9345" >>/etc/rancher/rke2/config.yaml
fi
systemctl enable --no-reload rke2-server

for job in "${jobs[@]}"; do wait "$job"; done
chmod 755 $bin/{kubectl,helm}
