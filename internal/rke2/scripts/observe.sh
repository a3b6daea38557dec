# shellcheck shell=sh disable=SC2154
# Prints everything else about a node, and changes nothing.
show() { [ ! -s "$2" ] || echo "$1 $(base64 -w 0 <"$2")"; }

echo "version $(version_of "$prefix/bin/rke2")"
echo "staged $(version_of "$staged/bin/rke2")"
for file in "$prefix/bin/rke2-killall.sh" "$units/$unit.service"; do
	[ -f "$file" ] || echo "missing $file"
done
! has_rpm rke2-common || echo rpm
command -v tar >/dev/null || echo no-tar

if command -v getenforce >/dev/null; then
	echo "selinux $(getenforce)"
	! has_rpm rke2-selinux || echo selinux-policy
fi
! systemctl --quiet is-active NetworkManager.service || echo network-manager
! { getent passwd etcd && getent group etcd; } >/dev/null || echo etcd-user
for key in $sysctls; do
	echo "sysctl $key $(cat "/proc/sys/$(echo "$key" | tr . /)")"
done

for file in $files; do
	[ -f "$file" ] || continue
	echo "file $file $(sha256sum <"$file" | cut -c 1-64) $(stat -L -c %a "$file")"
	! grep -q '^# Written by bootstrap' "$file" || echo "ours $file"
done
[ ! -f "$etc/bootstrap-inputs.sh" ] || sh "$etc/bootstrap-inputs.sh" | sed 's/^/input /'
[ ! -f /run/bootstrap-rke2.started ] || sed 's/^/started /' /run/bootstrap-rke2.started

[ ! -d "$data/server/db/etcd/member/wal" ] || echo etcd-data
[ ! -f "$data/server/token" ] || sed -n 's/^\(K10[0-9a-f]*\)::.*/ca-hash \1/p' "$data/server/token"
show kubeconfig "$etc/rke2.yaml"
for file in "$etc"/config.yaml.d/*.yaml "$etc"/config.yaml.d/*.yml; do show drop-in "$file"; done
show kube-apiserver "$data/server/tls/serving-kube-apiserver.crt"
show kubelet "$data/agent/client-kubelet.crt"
