# shellcheck shell=sh disable=SC2154
# The stages of a job that are the same for every package manager; the caller appends the ones to run.
set -eu

status() { echo "status $*"; }

# write PATH MODE TEXT
write() {
	mkdir -p "${1%/*}"
	(umask 077 && printf '%s' "$3" >"$1.bootstrap")
	chmod "$2" "$1.bootstrap"
	sync "$1.bootstrap"
	mv -f "$1.bootstrap" "$1"
}

# locked_by PID ends the job. The caller tries again; nothing ever removes a lock or its holder.
locked_by() {
	echo "locked $manager is locked by $(cat "/proc/$1/comm" 2>/dev/null || echo 'another program')${1:+ (pid $1)}"
	exit 1
}

require_unlocked() {
	for holder in $(lock_holders); do
		[ ! -d "/proc/$holder" ] || locked_by "$holder"
	done
}

# manage COMMAND runs a package manager, which may lose a race for its lock.
manage() {
	result=0
	"$@" >"$work/output" 2>&1 || result=$?
	cat "$work/output"
	if [ $result != 0 ] && grep -Eq "$lock_message" "$work/output"; then
		require_unlocked
		locked_by "$(sed -n 's/.*held by process \([0-9]*\).*/\1/p' "$work/output" | head -n 1)"
	fi
	return $result
}
