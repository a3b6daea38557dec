# shellcheck shell=sh
# Prints what RKE2 needs of the distribution and the node lacks. It changes nothing.
for program in iptables tar gzip; do
	command -v $program >/dev/null || echo "needs $program"
done

# Without the parser, containerd either starts no container or confines none. On a node where pods
# run already, installing it would confine them at their next start, so that is left to the user.
if grep -qs Y /sys/module/apparmor/parameters/enabled && ! command -v apparmor_parser >/dev/null &&
	[ ! -e /var/lib/rancher/rke2/agent/client-kubelet.crt ]; then
	echo 'needs apparmor_parser'
fi

# From release 10, Red Hat keeps br_netfilter and the modules of iptables in a package that its images leave out.
case $(uname -r) in
*.el[1-9][0-9]*)
	modprobe --dry-run --quiet xt_conntrack 2>/dev/null || rpm --quiet --query "kernel-modules-extra-$(uname -r)" ||
		echo "needs kernel-modules $(uname -r)"
	;;
esac

if [ "$(getenforce 2>/dev/null)" = Enforcing ] && ! rpm --quiet --query rke2-selinux 2>/dev/null; then
	echo 'needs selinux-policy'
fi

# An unregistered SLES has no repository, or only that of its DVD, switched off. A service brings repositories of its own,
# and cloud-init or guestregister may still add some during the boot.
if [ -d /etc/zypp ] && [ -z "$(find /etc/zypp/services.d /usr/lib/zypp/plugins/services ! -type d 2>/dev/null)" ] &&
	find /etc/zypp/repos.d/ -maxdepth 1 -name '*.repo' ! -name 'bootstrap-*' -exec awk 1 {} + 2>/dev/null |
	awk '/^[ \t]*\[/ { n++ } tolower($0) ~ /^[ \t]*enabled[ \t]*=[ \t]*(0|no|off|false)/ { n-- } END { exit (n > 0) }' &&
	! systemctl is-system-running | grep -Eqx 'initializing|starting'; then
	echo zypper-has-no-repository
fi

if [ -r /run/bootstrap/packages.lock ] && ! flock --shared --nonblock /run/bootstrap/packages.lock true; then
	echo 'packages-job running'
fi
