# shellcheck shell=sh
# Prints facts about the node and changes nothing. Without root it prints those that it can.
# Starting programs is most of its cost, so it uses the shell's own commands where it can.

# existing PATH sets path to the nearest part of it that exists.
existing() {
	path=$1
	while [ ! -e "${path:=/}" ]; do path=${path%/*}; done
}

# running UNIT. systemd links each unit that it has started, which spares asking it about the others.
running() { { [ ! -d /run/systemd/units ] || [ -L "/run/systemd/units/invocation:$1" ]; } && systemctl --quiet is-active "$1"; }

# The laptop reads this line as it arrives.
date '+clock %s.%N'
connection=${SSH_CONNECTION:-}
echo "ssh-client ${connection%% *}"

echo "hostname $(uname -n)"
read -r machine_id </etc/machine-id
echo "machine-id $machine_id"
# Clones differ in their boot, and containers on one kernel in their network.
read -r boot_id </proc/sys/kernel/random/boot_id
echo "instance $boot_id $(readlink /proc/self/ns/net)"
[ ! -d /run/systemd/system ] || echo systemd
for program in ip ss flock setsid lslocks apt-get dnf zypper; do
	command -v $program >/dev/null || echo "lacks $program"
done

echo "cpus $(nproc)"
read -r _ memory _ </proc/meminfo
echo "memory-kib $memory"
echo "disk-path ${data_dir:=/var/lib}"

# Of several firewalls, the first counts.
if running firewalld.service; then
	echo 'firewall firewalld'
	for range in $(timeout 20 firewall-cmd --zone=trusted --list-sources); do echo "firewalld-trusts $range"; done
	! timeout 20 firewall-cmd --query-masquerade >/dev/null || echo "firewalld-masquerades $(timeout 20 firewall-cmd --version)"
fi
for unit in nm-cloud-setup.service nm-cloud-setup.timer; do
	[ ! -e /usr/lib/systemd/system/$unit ] || ! systemctl --quiet is-enabled $unit || echo nm-cloud-setup
done

# systemd-resolved keeps the real name servers in a file of its own.
set --
for file in /proc/self/mountinfo /proc/swaps /etc/fstab /etc/resolv.conf /run/systemd/resolve/resolv.conf /etc/ufw/ufw.conf; do
	[ ! -r $file ] || set -- "$@" $file
done
# One awk reads those files, and then each table after a line with its name.
{
	echo @places
	for directory in /usr/local/bin /opt/cni/bin "$data_dir"; do
		existing "$directory"
		cd -P "$path" && printf '%s\t%s\n' "$directory" "$PWD"
	done
	echo @disk && df -Pk "$path"
	echo @addresses && ip -o -4 address show
	echo @routes && ip -o -4 route show && ip -o -4 route show table all default
	echo @listeners && ss --no-header --listening --numeric --processes --tcp --udp
	echo @chains && nft list chains
} | awk '
	# The nearest mount above a path counts, and of several in one place the last.
	function forbids_programs(path) {
		while (path != "" && !(path in options)) sub("/[^/]*$", "", path)
		return options[path == "" ? "/" : path] ~ /(^|,)noexec(,|$)/
	}
	FILENAME ~ /mountinfo$/ { gsub(/\\040/, " ", $5); options[$5] = $6; next }
	/^@/ { table = $1; next }
	table == "@places" && split($0, place, "\t") && forbids_programs(place[2]) { print "noexec", place[1] }
	!table && $1 !~ /^#/ && ($2 == "file" || $2 == "partition" || $3 == "swap" && $4 !~ /noauto/) { print "swap", $1 }
	!table && $1 == "nameserver" { print "nameserver", $2 }
	!table && /^ENABLED=yes/ { print "firewall ufw" }
	table == "@disk" && $4 ~ /^[0-9]+$/ { print "disk-free-kib", $4 }
	table == "@addresses" { print "address", $2, $4 }
	table == "@routes" { print "route", $0 }
	table == "@listeners" { print "listener", $1, $5, $7 }
	table == "@chains" && /hook input .*policy drop/ { print "firewall nftables" }' "$@" -

for name in kube-ca kube-node; do
	[ ! -s /etc/kubernetes/ssl/$name.pem ] || echo "$name $(base64 -w 0 </etc/kubernetes/ssl/$name.pem)"
done
[ ! -d /var/lib/etcd/member ] || echo 'leftover etcd data in /var/lib/etcd'
[ ! -e /etc/kubernetes/pki/ca.crt ] || echo 'leftover kubeadm certificates in /etc/kubernetes/pki'
for agent in /var/lib/rancher/*/agent; do
	distribution=${agent#/var/lib/rancher/} && distribution=${distribution%/agent}
	# A folder that was set aside, as NAME.old, is in nobody's way.
	case $distribution in *[!a-z0-9]*) continue ;; esac
	# Before a first start, the SELinux policy makes empty folders there, and users add images and settings.
	if [ -n "$(find -H "$agent" \( -path "$agent/images" -o -path "$agent/etc" \) -prune -o ! -type d -print -quit)" ]; then
		echo "leftover $distribution data in /var/lib/rancher/$distribution"
	fi
done
# The client would start a stopped daemon through its socket. It is slow to start, and a CA says whose the node is already.
if [ -S /run/docker.sock ] && ! grep -qs 'END CERTIFICATE' /etc/kubernetes/ssl/kube-ca.pem && running docker.service; then
	timeout 20 docker --host unix:///var/run/docker.sock ps --all --format '{{.Names}}' |
		grep -Ex 'etcd|kubelet|kube-(apiserver|controller-manager|scheduler|proxy)' | sed 's/^/leftover the container /'
fi
# A fact that cannot be had is left out.
true
