#!/bin/sh
# Runs on a machine that has become Red Hat, for its rpm, once zypper is unpacked on it.
set -eu
rm -rf /usr/bin/dnf* /usr/bin/dpkg* /etc/yum.repos.d /etc/redhat-release /etc/pki/rpm-gpg
sed -i /rhel/d /etc/rpm/macros.lab
ldconfig

cat >/usr/lib/os-release <<'END'
NAME="openSUSE Leap"
VERSION="15.6"
ID="opensuse-leap"
ID_LIKE="suse opensuse"
VERSION_ID="15.6"
PRETTY_NAME="openSUSE Leap 15.6"
END

rpm --erase --nodeps rocky-release iptables-nft
rpm --import /usr/share/lab/suse/repomd.xml.key
rpm --install /usr/share/lab/suse/*.rpm
mkdir -p /etc/zypp/repos.d
printf '[repo-oss]\nname=Main Repository\nenabled=1\nautorefresh=1\nbaseurl=https://packages.lab/suse/oss\ntype=rpm-md\n' \
	>/etc/zypp/repos.d/repo-oss.repo

ln -sf bash /usr/bin/sh
printf 'Defaults targetpw\nDefaults secure_path="/usr/sbin:/usr/bin:/sbin:/bin"\n' >/etc/sudoers.d/suse
# What SUSE ships is under /usr, and /etc may lack even the folders.
rm -rf /etc/sysctl.conf /etc/sysctl.d /etc/modules-load.d

# It is a subvolume of btrfs there.
mv /usr/local /var/lib/usr-local
mkdir /usr/local
echo '/var/lib/usr-local /usr/local none bind 0 0' >>/etc/fstab
mount /usr/local
systemctl daemon-reload
