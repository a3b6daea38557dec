# shellcheck shell=sh disable=SC2154
# Fails for a unit that has not started.
start_time() {
	set -- "$(TZ=UTC systemctl show --value --property ExecMainStartTimestamp "$unit.service")"
	[ -n "$1" ] && date -d "$1" +%s 2>/dev/null
}

# is_newer_than_start TIME FILE takes one of stat's times.
is_newer_than_start() { [ -e "$2" ] && [ "$(stat -L -c "$1" "$2")" -gt "$(start_time || echo 0)" ]; }
