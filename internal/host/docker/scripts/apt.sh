# shellcheck shell=sh disable=SC2154,SC2034,SC2086
# The package stages for apt. $packages and $held are lists of words.
manager=apt
lock_message='Could not get lock|Unable to (acquire|lock)|lock was locked by|is locked by another'
# needrestart would otherwise restart the user's services.
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1

lock_holders() {
	lslocks --noheadings --notruncate --output PID,PATH | awk '$2 ~ "^/var/(lib|cache)/(dpkg|apt)/.*lock" { print $1 }'
}

# $uploads is the folder of a bundle's packages. With it, apt is to know of no repository.
sources=${uploads:+-o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts=/dev/null}

apt_get() { manage apt-get $sources --quiet --yes -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold "$@"; }

# half_unpacked lists the packages from which dpkg cannot go on. apt mends one only when it is told to reinstall it.
half_unpacked() {
	# shellcheck disable=SC2016 # dpkg's own variables
	dpkg-query --show --showformat '${db:Status-Abbrev} ${binary:Package}\n' | awk '/^[ih](H|.R)/ { print $2 }'
}

# What waits for a half-unpacked package is left to install_packages, which has fresh lists.
finish_interrupted() {
	[ -n "$(ls /var/lib/dpkg/updates)$(dpkg --audit)" ] || return 0
	status 'finishing an interrupted dpkg'
	manage dpkg --force-confdef --force-confold --configure --pending || [ -n "$(half_unpacked)" ] || apt_get --no-remove --fix-broken install
}

add_repository() {
	list=/etc/apt/sources.list.d/bootstrap-docker.list
	if [ ! -s /etc/ssl/certs/ca-certificates.crt ]; then
		apt_get update || true
		apt_get install ca-certificates
	fi
	# apt refuses one repository under two keys, so an entry of the user's own stands.
	if grep -hsv --exclude "${list##*/}" '^[[:space:]]*#' /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources |
		grep -qF "$repository_shown"; then
		rm -f $list
		return
	fi
	write /etc/apt/keyrings/bootstrap-docker.asc 644 "$signing_key"
	write $list "$repository_mode" "deb [arch=$(dpkg --print-architecture) signed-by=/etc/apt/keyrings/bootstrap-docker.asc] $repository $release stable
"
}

list_versions() {
	status 'reading the package lists'
	# One broken repository of someone else's need not stop this. Without ours, no version is listed.
	apt_get update || true
	apt-cache madison "$engine" | awk -F ' *[|] *' '/Packages$/ { print "version", $2 }'
}

install_packages() {
	status "installing $packages"
	if [ -n "${uploads:-}" ]; then
		# dpkg, unlike apt, goes on from an interrupted installation without a repository.
		manage dpkg --force-confdef --force-confold --install $packages
		finish_interrupted
		rm -r "$uploads"
		return
	fi
	broken=$(half_unpacked)
	# Docker's own are in $packages, with their versions.
	others=$(echo "$broken" | grep -vxF "$(printf '%s\n' $held)" || true)
	apt_get --no-remove --allow-change-held-packages ${broken:+--fix-broken --reinstall} install $packages $others
}

hold() { manage apt-mark hold $held; }
