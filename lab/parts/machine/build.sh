#!/bin/sh
# root/: the disk that every machine starts from.
set -eu
cp -a "$DEBIAN/root" root
for deb in "$DEBIAN"/debs/fish/fish*.deb "$DEBIAN"/debs/fish/libpcre2-32*.deb; do
	dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink --exclude=./usr/share/doc -C root
done
echo /usr/bin/fish >>root/etc/shells

chroot root useradd --create-home --shell /bin/bash --password '*' admin
echo 'admin ALL=(ALL) NOPASSWD:ALL' >root/etc/sudoers.d/admin
install -D -m 600 "$KEYS/id_ed25519.pub" root/home/admin/.ssh/authorized_keys
chroot root chown -R admin: /home/admin
rm root/etc/ssh/ssh_host_*

# These units would change the kernel that all machines share, or only cost time.
chroot root systemctl --quiet mask systemd-sysctl systemd-modules-load systemd-binfmt systemd-remount-fs systemd-random-seed systemd-pstore \
	proc-sys-fs-binfmt_misc.automount getty-static console-getty getty@.service apt-daily.timer apt-daily-upgrade.timer fstrim.timer e2scrub_all.timer

install -D -m 644 "$KEYS/ca.crt" root/usr/local/share/ca-certificates/lab.crt
chroot root update-ca-certificates
rm -f root/etc/apt/sources.list.d/*
echo 'deb [trusted=yes] https://packages.lab/ ./' >root/etc/apt/sources.list

install "$SOURCE/runc" root/usr/local/sbin/
install -D -m 644 "$SOURCE/containerd.toml" root/etc/lab/containerd.toml
install -D -m 644 "$SOURCE/containerd.conf" root/etc/systemd/system/containerd.service.d/lab.conf
