# shellcheck shell=sh disable=SC2154
# Runs the script on stdin outside the SSH session and relays its output. A lost connection then
# ends only the relay, and never a package manager in the middle of its work.
set -eu
mkdir -p /run/bootstrap
(umask 077 && : >>/run/bootstrap/docker.lock)
work=$(mktemp -d /run/bootstrap/docker.XXXXXX)
export work
cat >"$work/job.sh"
: >"$work/log"

# The scope keeps the job alive where logind kills a session's processes. --close keeps the lock
# from any daemon that the job starts.
setsid --wait systemd-run --quiet --scope flock --close /run/bootstrap/docker.lock sh "$work/job.sh" >>"$work/log" 2>&1 </dev/null &
job=$!
tail -n +1 -f -s 0.1 --pid $job "$work/log"
status=0
wait $job || status=$?
rm -rf "$work"
exit $status
