# shellcheck shell=sh disable=SC2154
# Prints everything else about a node, and changes nothing.
show() { [ ! -s "$2" ] || echo "$1 $(base64 -w 0 <"$2")"; }
# show_each KEY takes paths, one a line.
show_each() { LC_ALL=C sort | while IFS= read -r file; do [ ! -s "$file" ] || echo "$(show "$1" "$file") $file"; done; }

echo "version $(version_of "$prefix/bin/rke2")"
echo "staged $(version_of "$staged/bin/rke2")"
for file in "$prefix/bin/rke2-killall.sh" "$units/$unit.service"; do
	[ -f "$file" ] || echo "missing $file"
done
! has_rpm rke2-common || echo rpm

if command -v getenforce >/dev/null; then
	echo "selinux $(getenforce)"
	! has_rpm rke2-selinux || echo selinux-policy
fi
! systemctl --quiet is-active NetworkManager.service || echo network-manager
! { getent passwd etcd && getent group etcd; } >/dev/null || echo etcd-user
for key in $sysctls; do
	echo "sysctl $key $(cat "/proc/sys/$(echo "$key" | tr . /)")"
done
ip -4 -o address show scope global | awk '{ kind = "address"; sub("/.*", "", $4) } / dynamic / { kind = "leased" } { print kind, $2, $4 }'
ip -4 route show default | awk 'NR == 1 { for (i = 1; i < NF; i++) if ($i == "dev") print "default-interface", $(i + 1) }'

for file in $files; do
	[ -f "$file" ] || continue
	echo "file $file $(sha256sum <"$file" | cut -c 1-64) $(stat -L -c %a "$file")"
	! grep -q '^# Written by bootstrap' "$file" || echo "ours $file"
done
[ ! -f "$etc/bootstrap-inputs.sh" ] || sh "$etc/bootstrap-inputs.sh" | sed 's/^/input /'
[ ! -f /run/bootstrap-rke2.started ] || sed 's/^/started /' /run/bootstrap-rke2.started
# Of an RKE2 that has started without that script, only the times tell what it has read.
if ! grep -qsx "invocation $(systemctl show --value --property InvocationID "$unit.service")" /run/bootstrap-rke2.started &&
	running=$(stat -L -c %d-%i "/proc/$(systemctl show --value --property MainPID "$unit.service")/exe" 2>/dev/null) && since=$(start_time); then
	echo "running-since $since"
	[ "$running" = "$(stat -L -c %d-%i "$prefix/bin/rke2" 2>/dev/null)" ] || echo "edited $prefix/bin/rke2"
	for file in "$etc/config.yaml" "$etc/config.yaml.d" "$etc"/config.yaml.d/*; do
		! is_newer_than_start %Z "$file" || echo "edited $file"
	done
	for file in "$etc/registries.yaml" "$etc/registry-ca.pem" "$etc/pod-security.yaml" "$etc/proxy.env"; do
		! is_newer_than_start %Y "$file" || echo "edited $file"
	done
fi

[ ! -d "$data/server/db/etcd/member/wal" ] || echo etcd-data
[ ! -f "$data/server/token" ] || sed -n 's/^\(K10[0-9a-f]*\)::.*/ca-hash \1/p' "$data/server/token"
manifests=$data/server/manifests
for file in "$manifests"/*.yaml; do
	[ ! -f "$file" ] || [ -e "$file.skip" ] || echo "manifest $(basename "$file" .yaml) $(sha256sum <"$file" | cut -c 1-64)"
done
show charts "$manifests/bootstrap-charts.yaml"
find -L "$manifests" -type f ! -name 'bootstrap-charts.yaml' ! -name 'bootstrap-ingress.yaml' ! -name '.*' \
	\( -iname '*.yaml' -o -iname '*.yml' -o -iname '*.json' \) -exec grep -l HelmChartConfig {} + 2>/dev/null | show_each chart-config
show api-names "$etc/bootstrap-api-names.yaml"
show kubeconfig "$etc/rke2.yaml"
find -L "$etc/config.yaml.d" -maxdepth 1 -type f \( -iname '*.yaml' -o -iname '*.yml' \) 2>/dev/null | show_each drop-in
show kube-apiserver "$data/server/tls/serving-kube-apiserver.crt"
show password /etc/rancher/node/password
show kubelet "$data/agent/client-kubelet.crt"
