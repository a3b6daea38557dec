#!/bin/sh
# The machines' Debian mirror: docker.io and a few small tools.
set -eu
mkdir -p www/packages.lab
cd www/packages.lab
ln "$DEBIAN"/debs/docker/*.deb "$DEBIAN"/debs/extras/*.deb .
apt-ftparchive packages . >Packages
apt-ftparchive -o APT::FTPArchive::Release::Origin=Debian release . >"$WORK/Release"
mv "$WORK/Release" .
