#!/bin/sh
# Docker CE's signed apt repositories, for Debian 12 and Ubuntu 24.04.
set -eu
export GNUPGHOME="$WORK"
trap 'gpgconf --kill gpg-agent' EXIT
gpg --batch --import "$SIGNING/deb.key"

# pack FILES VERSION RELATIONS: adds a package to $pool. Uncompressed, it installs fastest.
pack() {
	name=$(basename "${1%/*}") tree=$WORK/tree
	cp -a "$1" "$tree"
	mkdir "$tree/DEBIAN"
	printf 'Package: %s\nVersion: %s\nArchitecture: %s\nMaintainer: lab\n%b\nDescription: stand-in for %s\n' \
		"$name" "$2" "$ARCH" "$3" "$name" >"$tree/DEBIAN/control"
	if [ "$name" != docker-ce-cli ]; then
		install "$SOURCE/service.postinst" "$tree/DEBIAN/postinst"
		install "$SOURCE/service.prerm" "$tree/DEBIAN/prerm"
	fi
	dpkg-deb -Znone --build "$tree" "$pool/${name}_${2#*:}_$ARCH.deb"
	rm -r "$tree"
}

# repository DISTRIBUTION RELEASE CODENAME
repository() (
	pool=dists/$3/pool/stable/$ARCH index=dists/$3/stable/binary-$ARCH
	mkdir -p "www/download.docker.com/linux/$1"
	cd "www/download.docker.com/linux/$1"
	mkdir -p "$pool" "$index"
	cp "$SIGNING/deb.pub" gpg
	for files in "$DOCKER"/containerd.io/*; do
		pack "$files" "${files##*/}-1" 'Depends: libseccomp2\nProvides: containerd, runc\nConflicts: containerd, runc\nReplaces: containerd, runc'
	done
	for files in "$DOCKER"/docker-ce/*; do
		version=5:${files##*/}-1~$1.$2~$3
		pack "$files" "$version" 'Depends: containerd.io (>= 1.6.24), docker-ce-cli, iptables, libdevmapper1.02.1\nConflicts: docker.io'
		pack "$DOCKER/docker-ce-cli/${files##*/}" "$version" 'Conflicts: docker.io'
	done
	apt-ftparchive --no-md5 --no-sha1 --no-sha512 packages "$pool" >"$index/Packages"
	apt-ftparchive -o APT::FTPArchive::Release::Origin=Docker -o 'APT::FTPArchive::Release::Label=Docker CE' -o "APT::FTPArchive::Release::Suite=$3" \
		-o APT::FTPArchive::Release::Components=stable -o "APT::FTPArchive::Release::Architectures=$ARCH" release "dists/$3" >"$WORK/Release"
	gpg --batch --clearsign --output "dists/$3/InRelease" "$WORK/Release"
	gpg --batch --armor --detach-sign --output "dists/$3/Release.gpg" "$WORK/Release"
	mv "$WORK/Release" "dists/$3/"
)

repository debian 12 bookworm
repository ubuntu 24.04 noble
