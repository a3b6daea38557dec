# shellcheck shell=sh disable=SC2154
# Waits, for at most $patience seconds, until no other script has the turn named $turn. The file
# holds the process group of the script that has it.
PATH=${PATH:+$PATH:}/usr/bin:/bin
if [ "$(id -u)" = 0 ]; then turns=/run; else turns=${XDG_RUNTIME_DIR:-}; fi
if [ ! -d "$turns" ]; then
	# Without pam_systemd there is no runtime directory. Anyone could have made this one, so it must prove to be ours.
	turns=/dev/shm/bootstrap-$(id -u)
	mkdir -m 700 "$turns" 2>/dev/null
	[ "$(stat -c %u:%a "$turns" 2>/dev/null)" = "$(id -u):700" ] || turns=
fi
if [ -d "$turns" ]; then
	file=$turns/bootstrap/$turn.turn
	# Only its owner may open the file, or any user could hold it.
	(umask 022 && mkdir -p "$turns/bootstrap" && umask 077 && : >>"$file") || exit
	exec 9>>"$file"
	if ! flock --nonblock 9; then
		echo "$marker:waiting $(cat "$file")"
		flock --wait "$patience" 9 || { echo "$marker:busy $(cat "$file")" && exit 1; }
	fi
	read -r _ _ _ _ group _ </proc/$$/stat
	echo "$group" >"$file"
	# sudo passes a signal to this shell alone. A trap runs only when the script has ended, so the turn lasts until then.
	trap 'exit 1' HUP INT TERM
fi
unset turn turns patience file group
