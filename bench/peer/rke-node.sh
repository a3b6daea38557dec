#!/bin/bash
# Installs Docker and the tools on one node, side by side. It runs as root.
# shellcheck disable=SC2154 # the variables come from `settings`
set -euo pipefail
# shellcheck source=/dev/null
. ./settings
# shellcheck source=/dev/null
. /etc/os-release
arch=$(dpkg --print-architecture) bin=/usr/local/bin jobs=()

curl -fsSLo $bin/rke "https://github.com/rancher/rke/releases/download/$rke_version/rke_linux-$arch" &
jobs+=($!)
curl -fsSLo $bin/kubectl "https://dl.k8s.io/release/$kubernetes_version/bin/linux/$arch/kubectl" &
jobs+=($!)
curl -fsSL "https://get.helm.sh/helm-$helm_version-linux-$arch.tar.gz" | tar -xzC $bin --strip-components 1 "linux-$arch/helm" &
jobs+=($!)

mkdir -p /etc/docker /etc/apt/keyrings
echo '{"live-restore": true, "log-driver": "json-file", "log-opts": {"max-size": "100m", "max-file": "3"}}' >/etc/docker/daemon.json
curl -fsSLo /etc/apt/keyrings/docker.asc "https://download.docker.com/linux/$ID/gpg"
echo "deb [arch=$arch signed-by=/etc/apt/keyrings/docker.asc] https://download.docker.com/linux/$ID $VERSION_CODENAME stable" \
	>/etc/apt/sources.list.d/docker.list
apt-get -qq update
DEBIAN_FRONTEND=noninteractive apt-get -qq install "docker-ce=5:$docker_version-*" "docker-ce-cli=5:$docker_version-*" containerd.io
systemctl start docker
gpasswd --add "$user" docker
cat rke_key.pub >>"/home/$user/.ssh/authorized_keys"

for job in "${jobs[@]}"; do wait "$job"; done
chmod 755 $bin/{rke,kubectl,helm}
