#!/bin/sh
# suse.tar: what BecomeSUSE lays over a machine. www/: that machine's repository, and one like Rancher's. Both are signed.
set -eu
export GNUPGHOME="$WORK"
trap 'gpgconf --kill gpg-agent' EXIT
site=www/packages.lab/suse share=$WORK/root/usr/share/lab

# publish SIGNER FOLDER SPEC. As at SUSE and at Rancher, the packages and the index are both signed.
publish() {
	rpmbuild --quiet -bb --define "_topdir $WORK/$1" "$SOURCE/$3"
	install -D -m 644 -t "$2" "$WORK/$1"/RPMS/noarch/*.rpm
	gpg --batch --passphrase '' --quick-generate-key "$1@lab.test" rsa2048 sign never
	rpmsign --define "__gpg $(command -v gpg)" --define "_gpg_name $1@lab.test" --addsign "$2"/*.rpm
	createrepo_c --quiet --no-database "$2"
	gpg --batch --armor --local-user "$1@lab.test" --detach-sign "$2/repodata/repomd.xml"
	gpg --armor --export "$1@lab.test" >"$2/repodata/repomd.xml.key"
}

publish suse $site/oss base.spec
publish rancher $site/rancher/rke2/stable/common/slemicro/noarch rke2-selinux.spec
gpg --armor --export rancher@lab.test >$site/rancher/public.key

install -D -m 644 -t "$share/suse" $site/oss/openSUSE-release-*.rpm $site/oss/iptables-*.rpm $site/oss/repodata/repomd.xml.key
install -m 644 -t "$share" "$SOURCE/become-suse.sh"
tar -C "$WORK/root" -cf suse.tar usr
