# shellcheck shell=sh disable=SC2154,SC2086
# The stages that update a node with dnf. $keep is a list of words.

# --exclude adds to the node's own excludes. --nobest passes over an update that needs a newer version of a kept package.
upgrade() { manage dnf --setopt exit_on_lock=True ${keep:+--exclude "$(echo $keep | tr ' ' ,)"} --nobest "$@" upgrade; }

fetch_lists() {
	status 'reading the package lists'
	run_dnf --refresh makecache
}

# check-update would also list what cannot be installed. A transaction that is declined exits with 1.
list_updates() {
	upgrade --assumeno || grep -q '^Operation aborted' "$work/output"
	awk '/^[^ ]/ { wanted = /^(Upgrading|Installing)[a-z ]*:$/ } wanted && /^ [^ ]/ { print "pending", $1 }' "$work/output"
}

install_updates() {
	status 'updating the packages'
	upgrade --assumeyes
}
