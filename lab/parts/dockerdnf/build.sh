#!/bin/sh
# Docker CE's dnf repositories for release 9 of CentOS and RHEL, with signed packages and metadata.
set -eu
export GNUPGHOME="$WORK"
trap 'gpgconf --kill gpg-agent' EXIT
gpg --batch --import "$SIGNING/rpm.key"

linux=www/download.docker.com/linux
stable=$PWD/$linux/centos/9/$(uname -m)/stable
mkdir -p "$stable/Packages" $linux/rhel
ln -s ../centos/9 $linux/rhel/9

for files in "$DOCKER"/*/*; do
	rpmbuild --quiet -bb --define "_topdir $WORK" --define "tree $files" \
		--define "rpm_name $(basename "${files%/*}")" --define "rpm_version ${files##*/}" "$SOURCE/package.spec"
done
mv "$WORK"/RPMS/*/*.rpm "$stable/Packages"
rpmsign --define "__gpg $(command -v gpg)" --define '_gpg_name rpm@lab.test' --addsign "$stable"/Packages/*.rpm
createrepo_c --quiet --no-database "$stable"
gpg --batch --armor --detach-sign "$stable/repodata/repomd.xml"

for distribution in centos rhel; do
	cp "$SIGNING/rpm.pub" $linux/$distribution/gpg
	cat >$linux/$distribution/docker-ce.repo <<-END
		[docker-ce-stable]
		name=Docker CE Stable - \$basearch
		baseurl=https://download.docker.com/linux/$distribution/\$releasever/\$basearch/stable
		enabled=1
		gpgcheck=1
		gpgkey=https://download.docker.com/linux/$distribution/gpg
	END
done
