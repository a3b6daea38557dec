# shellcheck shell=sh disable=SC2154
# Prints what the node has of the fence, and changes nothing. $units are those that must not start without it.
for file in $fence_folder/settings $fence_folder/rules.nft $fence_folder/load.sh $fence_unit; do
	[ ! -e "$file" ] || echo "file $file $(sha256sum <"$file" | cut -c 1-64)"
done
systemctl show --property ActiveState,NeedDaemonReload "$fence_service" | tr '=' ' '
for unit in $units; do
	[ -L "/etc/systemd/system/$unit.requires/$fence_service" ] || echo "unguarded $unit"
done
if [ -r /run/bootstrap/drill-fence.lock ] && ! flock --shared --nonblock /run/bootstrap/drill-fence.lock true; then
	echo job-running
fi

if ! command -v nft >/dev/null; then
	echo lacks-nft
elif [ "$(fence_digest)" = "$(cat "$fence_proof" 2>/dev/null)" ]; then
	echo proved
else
	nft --check -f - 2>&1 <<END | grep Error | sed 's/.*Error: /unsupported /'
table inet bootstrap_drill_check { chain c { type filter hook output priority 0; socket cgroupv2 level 1 "${fence_cgroups}system.slice"; }; }
table netdev bootstrap_drill_check { chain c { type filter hook egress device lo priority 0; }; }
END
fi

# A runtime may keep pods in its own cgroup, where they would pass for a service. One that is just starting is there for a moment.
among_services() { grep -ls kubepods /proc/[0-9]*/cgroup | xargs -r grep -lsE '^0::/(system\.slice|user\.slice|init\.scope)'; }
suspects=$(among_services)
[ -z "$suspects" ] || sleep 2
for file in $suspects; do
	sed -nE 's,^0::(/(system\.slice|user\.slice|init\.scope).*),pod-among-services \1,p' "$file" 2>/dev/null
done
true
