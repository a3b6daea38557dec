#!/bin/sh
# root/: a minimal Debian 12. debs/GROUP/: the packages that later parts add to it.
# Everything comes from Debian 12 itself, so the host may run any Debian or Ubuntu.
set -eu
mmdebstrap --quiet --variant=apt \
	--include=systemd-sysv,dbus,openssh-server,sudo,iproute2,iptables,nftables,ca-certificates,curl,procps,tcsh,netcat-openbsd \
	--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
	--customize-hook="sh '$SOURCE/download.sh' '$PWD/debs'" \
	bookworm root
