# shellcheck shell=sh disable=SC2154,SC2034
# The stages that update a node with zypper. No engine that runs on SUSE has packages to keep.
manager=zypper
lock_message='System management is locked'

lock_holders() { cat /run/zypp.pid 2>/dev/null || true; }

# rpm leaves nothing that a new transaction does not cope with.
finish_interrupted() { :; }

run_zypper() { manage zypper --non-interactive "$@"; }

fetch_lists() {
	status 'reading the package lists'
	run_zypper refresh
}

# list-updates would also name locked packages. With --dry-run zypper would download them all, so the question is declined.
list_updates() {
	echo n | manage zypper --no-refresh --xmlout update || grep -q '<install-summary' "$work/output"
	sed -n 's/.*<solvable .*\bname="\([^"]*\)".*/pending \1/p' "$work/output"
}

# 102 is a success that asks for a reboot. After 103 zypper has updated itself, and the rest is still to do.
install_updates() {
	status 'updating the packages'
	ended=0
	run_zypper --no-refresh update || ended=$?
	case $ended in 0 | 102) ;; 103) install_updates ;; *) return $ended ;; esac
}
