# shellcheck shell=sh disable=SC2154
# The stages that update a node with zypper. No engine that runs on SUSE has packages to keep.

# list-updates would also name locked packages. With --dry-run zypper would download them all, so the question is declined.
list_updates() {
	echo n | manage zypper --no-refresh --xmlout update || grep -q '<install-summary' "$work/output"
	sed -n 's/.*<solvable .*\bname="\([^"]*\)".*/pending \1/p' "$work/output"
}

# After 103 zypper has updated itself, and the rest is still to do.
install_updates() {
	status 'updating the packages'
	until run_zypper --no-refresh update; do
		[ "$zypper_exit" = 103 ]
	done
}
