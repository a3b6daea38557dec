# shellcheck shell=sh disable=SC2154,SC2086
# The stages that update a node with apt. $keep is a list of words.

# A pin, unlike a hold, leaves nothing behind when the job is cut off. The first one for a package counts.
{
	[ -z "$keep" ] || printf 'Package: %s\nPin: release a=now\nPin-Priority: 1001\n\n' "$keep"
	[ ! -f /etc/apt/preferences ] || cat /etc/apt/preferences
} >"$work/preferences"
pinned() { apt_get -o "Dir::Etc::Preferences=$work/preferences" --no-remove "$@"; }

# apt only warns of a repository that does not answer, and the node would pass for up to date.
fetch_lists() {
	status 'reading the package lists'
	apt_get -o APT::Update::Error-Mode=any update
}

list_updates() {
	if [ -n "$(ls /var/lib/dpkg/updates)$(dpkg --audit)" ]; then
		echo 'pending what an interrupted dpkg has left'
		return
	fi
	# Each kernel is a new package.
	pinned --simulate --with-new-pkgs upgrade
	sed -n 's/^Inst \([^ ]*\) .*/pending \1/p' "$work/output"
}

install_updates() {
	status 'updating the packages'
	broken=$(half_unpacked)
	[ -z "$broken" ] || pinned --fix-broken --reinstall install $broken
	pinned --with-new-pkgs upgrade
}
