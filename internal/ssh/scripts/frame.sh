# shellcheck shell=sh disable=SC2154
# Runs $script between markers that set its output apart from the login's.
unset line CDPATH
export LC_ALL=C PATH="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin${PATH:+:$PATH}"
umask 022
echo "$marker:begin"
echo "$marker:begin" >&2
(eval "unset marker script; $script")
status=$?
echo "$marker:end $status"
echo "$marker:end $status" >&2
