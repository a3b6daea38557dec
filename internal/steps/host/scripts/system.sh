# shellcheck shell=sh disable=SC1091
(
	if [ -r /etc/os-release ]; then . /etc/os-release; elif [ -r /usr/lib/os-release ]; then . /usr/lib/os-release; fi
	echo "os-id ${ID:-}"
	echo "os-like ${ID_LIKE:-}"
	echo "os-version ${VERSION_ID:-}"
	echo "os-variant ${VARIANT_ID:-}"
	# From 6.2, SUSE Linux Micro calls itself SLES in the usual fields.
	echo "os-name ${SUSE_PRETTY_NAME:-${PRETTY_NAME:-}}"
	# A derivative has a codename of its own, which Docker's repository does not know.
	echo "os-codename ${UBUNTU_CODENAME:-${DEBIAN_CODENAME:-${VERSION_CODENAME:-}}}"
)
echo "machine $(uname -m)"
# SLES and Leap can be installed as a transactional server, of which os-release says nothing.
if [ -x /usr/sbin/transactional-update ] && grep -Eq '^[^ ]+ /(usr)? [^ ]+ ro[, ]' /proc/self/mounts; then echo os-transactional; fi
