# shellcheck shell=sh disable=SC2034
# The same places as in fence.go.
fence_folder=/etc/bootstrap-drill
fence_service=bootstrap-drill-fence.service
fence_unit=/etc/systemd/system/$fence_service
# It has the digest that was last proved, and does not outlive a boot.
fence_proof=/run/bootstrap-drill.proved

# nft takes a cgroup by its path below /sys/fs/cgroup, where a system with both versions has the second in a folder.
fence_cgroups=
[ ! -e /sys/fs/cgroup/unified/cgroup.procs ] || fence_cgroups=unified/

fence_digest() {
	{
		cat $fence_folder/settings $fence_folder/rules.nft $fence_folder/load.sh
		nft --stateless list table inet bootstrap_drill
		nft --stateless list table netdev bootstrap_drill
	} 2>&1 | sha256sum
}
