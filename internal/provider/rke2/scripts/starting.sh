# shellcheck shell=sh disable=SC2154
# Pauses while RKE2 starts, for five seconds at most. The end of a start is then seen at once, without a login for every look.
for _ in $(seq 25); do
	[ "$(systemctl show --value --property SubState "$unit.service")" = start ] || break
	sleep 0.2
done
