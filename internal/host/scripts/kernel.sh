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
module overlay grep -qw overlay /proc/filesystems
module br_netfilter test -e /proc/sys/net/bridge/bridge-nf-call-iptables

for key in net.bridge.bridge-nf-call-iptables net.ipv4.ip_forward; do
	echo "sysctl $key $(cat "/proc/sys/$(echo "$key" | tr . /)" 2>/dev/null)"
	# `sysctl --system` reads this file after all others.
	if grep -Eqs "^[[:space:]]*${key}[[:space:]]*=[[:space:]]*0" /etc/sysctl.conf; then
		echo "sysctl-overridden $key"
	fi
done
