# shellcheck shell=sh disable=SC2154,SC2086,SC1091
# Loads the fence in one transaction, and proves it. It runs at every boot, and the engine does not start if it fails.
set -eu
export LC_ALL=C
. $fence_folder/settings
rm -f $fence_proof

virtual='^(lo$|bsdrill|docker0|br-|veth|cni[0-9]|flannel|cali|tunl|vxlan|weave|kube-|nodelocaldns|cilium|lxc)'

# The node's addresses are noted once in a boot, before a pod can add one of production's.
note_addresses() {
	[ ! -e /run/bootstrap-drill.noted ] || [ ! -s $fence_folder/own ] || return 0
	{
		cat $fence_folder/own 2>/dev/null || true
		ip -o -4 address show scope global | awk -v virtual="$virtual" '$2 !~ virtual { sub("/.*", "", $4); print $4 }'
		[ ! -e /proc/net/if_inet6 ] || awk -v virtual="$virtual" '$6 !~ virtual && $1 !~ /^fe80/ { print $1 }' /proc/net/if_inet6
	} | sort -u >$fence_folder/own.new
	mv -f $fence_folder/own.new $fence_folder/own
	: >/run/bootstrap-drill.noted
}

devices() {
	{
		ip -o address show scope global | awk '{ print $2 }'
		for link in /sys/class/net/*/device; do [ ! -e "$link" ] || basename "${link%/device}"; done
	} | grep -Ev "$virtual" | sort -u
}

# add FAMILY SET VALUE...
add() {
	family=$1 set=$2
	shift 2
	for value; do echo "add element $family bootstrap_drill $set { $value }"; done
}

ruleset() {
	printf 'define %s = "%s"\n' system ${fence_cgroups}system.slice users ${fence_cgroups}user.slice init ${fence_cgroups}init.scope
	cat $fence_folder/rules.nft
	for table in inet netdev; do
		add $table nodes $nodes
		add $table ranges $ranges
	done
	add inet ranges6 $ranges6
	add inet production $production
	add inet production6 $production6
	add inet ingress_ports $ingress_ports
	while read -r address; do
		case $address in
		*.*) add netdev own "$address" ;;
		*)
			add netdev own6 "$(echo "$address" | sed 's/..../&:/g; s/:$//')"
			echo "add rule netdev bootstrap_drill advertised @th,64,128 0x$address accept"
			;;
		esac
	done <$fence_folder/own
	number=0
	for device in $(devices); do
		number=$((number + 1))
		add inet uplinks "\"$device\""
		echo "add chain netdev bootstrap_drill device$number { type filter hook egress device \"$device\" priority 0; }"
		echo "add rule netdev bootstrap_drill device$number jump wire"
	done
}

# The proof sends nothing off the machine. Two network namespaces play a pod and the world outside.
probe_cgroup=/sys/fs/cgroup/${fence_cgroups}bootstrap-drill-probe
outside=192.0.2.254

clear_probes() {
	for name in bsdrill-pod bsdrill-out; do
		ip link delete $name 2>/dev/null || true
		ip netns delete $name 2>/dev/null || true
	done
	rmdir $probe_cgroup 2>/dev/null || true
}

# plug NAME GATEWAY ADDRESS
plug() {
	ip netns add $1
	ip link add $1 type veth peer name eth0 netns $1
	ip address add $2/30 dev $1
	ip link set $1 up
	echo 1 >/proc/sys/net/ipv4/conf/$1/forwarding
	ip -n $1 address add $3/30 dev eth0
	ip -n $1 link set eth0 up
	ip -n $1 route add default via $2
}

# arrives [WRAPPER...]. Nothing listens outside, so a refusal shows that the attempt has got there.
arrives() { "$@" timeout 5 bash -c ": </dev/tcp/$outside/9" 2>&1 | grep -q 'Connection refused'; }

in_probe_cgroup() { sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' $probe_cgroup "$@"; }

count() { nft list counter inet bootstrap_drill "$1" | awk '$1 == "packets" { print $2 }'; }

# stopped COUNTER WRAPPER... wants the attempt to fail, and by our rule.
stopped() {
	counter=$1 before=$(count "$1")
	shift
	! arrives "$@" && [ "$(count "$counter")" -gt "$before" ]
}

disproved() { echo "the fence does not hold: $1" >&2 && exit 1; }

clear_probes
trap clear_probes EXIT
note_addresses
rules=$(ruleset)
printf '%s\n' "$rules" | nft -f -

plug bsdrill-pod 192.0.2.249 192.0.2.250
plug bsdrill-out 192.0.2.253 $outside
mkdir $probe_cgroup
arrives || disproved "the node's own services cannot connect either, so it could pull no image"
stopped forwarded ip netns exec bsdrill-pod || disproved "it has not stopped a connection from a pod's network"
stopped host_network in_probe_cgroup || disproved "it has not stopped a connection from a pod on the host's network"
fence_digest >$fence_proof
