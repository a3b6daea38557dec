# shellcheck shell=sh
# Lists sockets that this user may connect to and that do not mind a silent visit.
for socket in /run/systemd/journal/stdout /run/dbus/system_bus_socket /run/docker.sock; do
	if [ -S "$socket" ] && [ -w "$socket" ]; then
		echo "$socket"
	fi
done
