# shellcheck shell=sh disable=SC2154
# What changes a node once its files are written; the caller appends the parts to run.
set -eu

# place FROM TO MODE replaces a file at once, with the prefix in the place of /usr/local.
place() {
	mkdir -p "$(dirname "$2")"
	sed "s|/usr/local|$prefix|g" "$1" >"$2.new"
	chmod "$3" "$2.new"
	mv -fT "$2.new" "$2"
}

# The program goes last: until it has, the node still shows the old version and is installed again.
install_staged() {
	for file in "$staged"/bin/*.sh; do place "$file" "$prefix/bin/${file##*/}" 755; done
	for file in "$staged"/lib/systemd/system/*.env; do
		# RKE2's documentation has users add their own variables there.
		[ -s "$prefix/lib/systemd/system/${file##*/}" ] || place "$file" "$prefix/lib/systemd/system/${file##*/}" 644
	done
	for file in "$staged"/lib/systemd/system/*.service; do place "$file" "$units/${file##*/}" 644; done
	mkdir -p "$prefix/share"
	cp -R "$staged/share/rke2" "$prefix/share/"
	mv -fT "$staged/bin/rke2" "$prefix/bin/rke2"
	rm -rf -- "$staged"
}

add_etcd_user() {
	getent group etcd >/dev/null || groupadd --system etcd
	getent passwd etcd >/dev/null || useradd --system --gid etcd --no-create-home --shell /sbin/nologin etcd
}

# Only these keys: applying every file again would undo what a network plugin has set.
set_sysctls() { sysctl --quiet --load /etc/sysctl.d/60-rke2-cis.conf; }

reload_network_manager() { systemctl reload NetworkManager.service; }

make_private_folder() { (umask 077 && mkdir -p "$1"); }

# The policy's package labels these once, and no rule labels one that is made again after a wipe. Only for a node without pods.
label_folders() {
	set -- "$data" /var/lib/kubelet /var/lib/cni /etc/cni /opt/cni
	(umask 022 && mkdir -p "$@")
	restorecon -R "$@"
}

reload() {
	# A file that was moved keeps the SELinux label of where it was.
	! command -v restorecon >/dev/null || restorecon -R -i "$prefix/bin/rke2" "$units"/rke2-* "$etc"
	systemctl daemon-reload
}

# Copies what is not ours yet to $originals, under its whole path. An earlier copy gets a number.
keep_originals() {
	make_private_folder "$originals"
	for file in $files "$etc"/config.yaml.d/* "$units/$unit.service"; do
		if [ -f "$file" ] && ! grep -q '^# Written by bootstrap' "$file"; then
			mkdir -p "$originals${file%/*}"
			cp -L -p --backup=numbered "$file" "$originals$file"
		fi
	done
	sync -f "$originals"
}

# record_start INVOCATION notes the files as read by the running RKE2. The caller has found that they mean what it has read.
record_start() {
	reload
	INVOCATION_ID=$1 sh "$etc/bootstrap-inputs.sh" start >/run/bootstrap-rke2.new
	[ "$(systemctl show --value --property InvocationID "$unit.service")" != "$1" ] || mv -fT /run/bootstrap-rke2.new /run/bootstrap-rke2.started
}

enable_unit() { systemctl --quiet enable "$unit.service"; }

rotate() {
	systemctl stop "$unit.service"
	"$prefix/bin/rke2" certificate rotate >&2
}

# The unit has no time limit for its start, so waiting for it here could last for ever.
restart() {
	echo "before $(systemctl show --value --property InvocationID "$unit.service")"
	systemctl reset-failed "$unit.service" 2>/dev/null || true
	systemctl restart --no-block "$unit.service"
}
