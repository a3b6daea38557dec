# shellcheck shell=sh
# Prints the facts that RKE2 needs besides those of facts.sh, or in their place. It changes nothing.
data=/var/lib/rancher/rke2
echo "disk-path $data"
path=$data
while [ ! -e "$path" ]; do path=$(dirname "$path"); done
df -Pk "$path" | awk 'NR == 2 { print "disk-free-kib", $4 }'
if findmnt --noheadings --output OPTIONS --target "$path" | tail -n 1 | grep -qw noexec; then
	echo "noexec $data"
fi
for program in tar gzip; do
	command -v $program >/dev/null || echo "rke2-lacks $program"
done
! systemctl --quiet is-enabled nm-cloud-setup.service 2>/dev/null || echo 'nm-cloud-setup'
