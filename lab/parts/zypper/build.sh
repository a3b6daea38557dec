#!/bin/sh
# zypper.tar: Debian's zypper with its libraries, for BecomeSUSE.
set -eu
mmdebstrap --quiet --variant=extract --include=zypper bookworm "$WORK/root"
tar -C "$WORK/root" -cf zypper.tar --exclude=usr/share/doc --exclude=usr/share/locale --exclude=usr/share/man usr/bin usr/lib usr/share etc/zypp
