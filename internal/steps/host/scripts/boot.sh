# shellcheck shell=sh
# Prints which boot this is, and why the system needs another. It changes nothing.
set -eu
echo "boot-id $(cat /proc/sys/kernel/random/boot_id)"
echo "state $(systemctl is-system-running 2>/dev/null)"
for unit in ${units:-}; do
	[ "$(systemctl show --property ActiveState --value "$unit")" != activating ] || echo "starting $unit"
done

# The clock may have been set since the boot, either way. So the earlier counts: what it showed then, or what follows from the uptime.
manager() { TZ=UTC systemctl show --property "$1" --value; }
began=$(date -d "$(manager UserspaceTimestamp)" +%s)
counted=$(($(date +%s) - $(cut -d . -f 1 /proc/uptime) + $(manager UserspaceTimestampMonotonic) / 1000000))
echo "began $((counted < began ? counted : began))"

# Ubuntu's packages write the first file, and SUSE's libzypp the second.
if [ -e /run/reboot-required ]; then
	sed 's/^/reason /' /run/reboot-required.pkgs 2>/dev/null | grep . || echo 'reason /run/reboot-required'
fi
[ ! -e /run/reboot-needed ] || echo 'reason /run/reboot-needed'

# Debian writes it for a kernel only with unattended-upgrades. A kernel of another flavour, such as rt, does not count.
flavour() { echo "$1" | sed 's/^[0-9.+~-]*//'; }
if command -v dpkg-query >/dev/null; then
	running=$(uname -r)
	newest=$(for image in /boot/vmlinuz-* "$running"; do
		release=${image#/boot/vmlinuz-}
		[ "$(flavour "$release")" != "$(flavour "$running")" ] || echo "$release"
	done | sort -V | tail -n 1)
	[ "$newest" = "$running" ] || echo "reason kernel $newest"
fi

# The rule of `dnf needs-restarting -r`, which is a plugin that a node may lack.
if command -v dnf >/dev/null; then
	rpm --query --queryformat '%{INSTALLTIME} %{NAME}\n' kernel kernel-core kernel-rt kernel-uek glibc linux-firmware microcode_ctl \
		systemd dbus dbus-broker dbus-daemon | awk -v began="$counted" '$1 + 0 > began { print "reason", $2 }'
fi
