# shellcheck shell=sh
# Prints the state of the modules and sysctls that Kubernetes needs. A module may be built in,
# so each is recognised by what it provides.
module() {
	name=$1
	shift
	if "$@"; then
		echo "module $name loaded"
	elif modprobe --dry-run --quiet "$name" 2>/dev/null; then
		echo "module $name available"
	else
		echo "module $name missing"
	fi
}
has_overlay() { [ -d /sys/module/overlay ] || grep -qw overlay /proc/filesystems; }
module overlay has_overlay
module br_netfilter test -e /proc/sys/net/bridge/bridge-nf-call-iptables

# setting PART... takes the parts of a key below net.
setting() {
	value='' key=net key_file=/proc/sys/net
	for key_part; do key=$key.$key_part key_file=$key_file/$key_part; done
	{ read -r value <"$key_file"; } 2>/dev/null
	echo "sysctl $key $value"
}
setting bridge bridge-nf-call-iptables
setting ipv4 ip_forward
# Whenever SUSE's wicked sets an interface up again, it takes forwarding from these keys in sysctl.d, and not from ip_forward.
if [ -x /usr/sbin/wicked ]; then
	setting ipv4 conf all forwarding
	setting ipv4 conf default forwarding
fi
# `sysctl --system` reads this file after all others.
[ ! -r /etc/sysctl.conf ] ||
	awk -F '[ \t]*=[ \t]*' '{ sub(/^[ \t]+/, "") } $1 ~ /^net.(bridge.bridge-nf-call-iptables|ipv4.ip_forward|ipv4.conf.all.forwarding)$/ && $2 ~ /^0/ && !seen[$1]++ { print "sysctl-overridden", $1 }' /etc/sysctl.conf
