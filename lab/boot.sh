#!/bin/sh
# boot.sh NAME DIRECTORY BASE CGROUP: becomes the parent of one machine's systemd, and starts it again after a reboot.
# It starts inside the machine's network namespace, and runs itself again as process 1.
set -eu
name=$1 dir=$2 base=$3 cgroup=$4 root=$2/root

# boot_once puts the machine into its own cgroups first, so that its cgroup namespace shows it nothing else.
boot_once() (
	set -e
	for tree in $(findmnt -nrt cgroup,cgroup2 -o TARGET); do
		mkdir -p "$tree/$cgroup"
		[ ! -e "$tree/cpuset.cpus" ] || cp "$tree/cpuset.cpus" "$tree/cpuset.mems" "$tree/$cgroup/"
		echo 0 >"$tree/$cgroup/cgroup.procs"
	done
	exec unshare --mount --uts --ipc --pid --cgroup --fork sh "$0" "$@"
)

# forget_last_boot undoes what outlives a machine's processes in the kernel that it shares.
forget_last_boot() {
	nft flush ruleset
	for device in $(ip -o link show | sed -E 's/^[0-9]+: ([^:@]+).*/\1/'); do
		case $device in lo | eth0 | en*) ;; *) ip link delete "$device" 2>/dev/null || true ;; esac
	done
	ip route flush root 10.0.0.0/8
	for tree in $(findmnt -nrt cgroup,cgroup2 -o TARGET); do
		while [ -d "$tree/$cgroup" ]; do find "$tree/$cgroup" -depth -type d -delete || sleep 0.2; done
	done
	# The kernel refuses to mount an overlay again that was never synced, until this mark is gone.
	rm -rf "$dir/work"
}

if [ $$ != 1 ]; then
	while :; do
		[ ! -d "$dir/lib" ] || forget_last_boot
		set +e
		boot_once "$@"
		ended=$?
		set -e
		# In a PID namespace the kernel answers a reboot by ending process 1 with SIGHUP, and a power-off with SIGINT.
		[ $ended = 129 ] || exit $ended
		# A real machine answers no packet while its firmware runs.
		nft 'flush ruleset; add table inet firmware; add chain inet firmware input { type filter hook input priority 0; policy drop; }'
		sleep 5
	done
fi

# /proc is still the host's, so this is the id that the host knows us by.
read -r pid _ </proc/self/stat
echo "$pid" >"$dir/pid"

mkdir -p "$root" "$dir/work"
mount -t overlay overlay -o "volatile,lowerdir=$base,upperdir=$dir/upper,workdir=$dir/work" "$root"
# Docker's overlay cannot sit on another one.
first_boot=true
[ ! -d "$dir/lib" ] || first_boot=false
! $first_boot || cp -a "$base/var/lib" "$dir/lib"
mount --bind "$dir/lib" "$root/var/lib"

# The kernel is shared: of its settings, only those of the machine's own network are writable.
mount -t proc proc "$root/proc"
mount --bind "$root/proc/sys/net" "$root/proc/sys/net"
mount --rbind "$root/proc/sys" "$root/proc/sys"
mount -o remount,bind,ro "$root/proc/sys"
# The few that a kubelet and the CIS profile care about are plain files, with a fresh kernel's values.
for setting in vm/overcommit_memory=0 vm/panic_on_oom=0 kernel/panic=0 kernel/panic_on_oops=0; do
	key=${setting%=*}
	echo "${setting#*=}" >"$dir/${key#*/}"
	mount --bind "$dir/${key#*/}" "$root/proc/sys/$key"
done
cat /proc/sys/kernel/random/uuid >"$dir/boot_id"
mount --bind -o ro "$dir/boot_id" "$root/proc/sys/kernel/random/boot_id"
mount -t sysfs -o ro sysfs "$root/sys"
mount -t tmpfs -o mode=755 tmpfs "$root/sys/fs/cgroup"
findmnt -nrt cgroup,cgroup2 -o TARGET,FSTYPE,FS-OPTIONS | while read -r tree type options; do
	mkdir -p "$root$tree"
	mount -t "$type" -o "$options" "$type" "$root$tree"
done
# The lab's kubelets run on cgroup v1, unlike the releases that they play. So that a lab behaves the same on any host,
# each machine has the file by which scripts tell cgroup v2. Kubelets and runtimes go by the file system's type.
[ -e "$root/sys/fs/cgroup/cgroup.controllers" ] || : >"$root/sys/fs/cgroup/cgroup.controllers"

mount -t tmpfs -o mode=755 tmpfs "$root/dev"
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty "$root/dev/"
mkdir "$root/dev/pts" "$root/dev/shm"
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts "$root/dev/pts"
ln -s pts/ptmx "$root/dev/ptmx"

cd "$root"
mkdir -p .old
pivot_root . .old
umount -l /.old
rmdir /.old
mount --make-rshared /

hostname "$name"
if $first_boot; then
	tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
	ssh-keygen -q -t rsa -b 2048 -N '' -f /etc/ssh/ssh_host_rsa_key
	ssh-keygen -A
fi
exec env -i container=lab /sbin/init
