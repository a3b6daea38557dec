# shellcheck shell=sh disable=SC2154
# Prints how someone else has installed the RKE2 that runs here, and changes nothing. Of variables it prints only names.
for role in server agent ''; do
	[ -n "$role" ] || exit 0
	! systemctl --quiet is-active "rke2-$role.service" || break
done
unit=rke2-$role
property() { systemctl show --value --property "$1" "$unit.service"; }

echo "role $role"
echo "program $prefix/bin/rke2"
echo "command $(property ExecStart | sed -n 's/.*argv\[\]=\([^;]*\) ;.*/\1/p' | awk '{ print $1, $2, (NF > 2 ? "..." : "") }')"
echo "unit-file $(readlink -f "$(property FragmentPath)")"
echo "usual-unit-file $(readlink -m "$units/$unit.service")"
[ "$(property NeedDaemonReload)" = no ] || echo needs-reload
! grep -qs '^[[:space:]]*Environment=' "$(property FragmentPath)" || echo edited-unit
! systemctl --quiet is-active rancher-system-agent.service || echo system-agent
[ ! -s "$data/server/cred/passwd" ] || echo "passwords $(base64 -w 0 <"$data/server/cred/passwd")"

# variables PLACE reads assignments, one a line.
variables() {
	sed -n -E 's/^[[:space:]"]*(RKE2_[A-Z0-9_]+|(CONTAINERD_)?HTTPS?_PROXY|https?_proxy)[[:space:]]*=.*/\1/p' | while read -r name; do
		echo "variable $name $1"
	done
}
environment_files() { property EnvironmentFiles | sed 's/ (ignore_errors=[a-z]*)$//'; }
unit_environment() { property Environment | tr ' ' '\n'; }

unit_environment | variables "the unit $unit"
environment_files | while IFS= read -r file; do
	[ -f "$file" ] || continue
	awk 1 "$file" | variables "$file" # its last line may lack an end
	! is_newer_than_start %Y "$file" || echo "edited $file"
done
for file in $(property DropInPaths); do
	! grep -qsE '^[[:space:]]*(Environment|ExecStart=)' "$file" || grep -q '^# Written by bootstrap' "$file" ||
		! is_newer_than_start %Y "$file" || echo "edited $file"
done
# The last one counts, and the files come after the unit.
{ unit_environment && environment_files | while IFS= read -r file; do [ ! -f "$file" ] || awk 1 "$file"; done; } |
	sed -n -E 's/^[[:space:]"]*RKE2_SELINUX=["'\'']?([A-Za-z01]*).*/selinux-variable \1/p' | tail -n 1
[ ! -f "$etc/proxy.env" ] || environment_files | grep -qx "$etc/proxy.env" || echo unused-proxy-file
