# shellcheck shell=sh disable=SC2154
# Runs $script between markers that set its output apart from the login's. It gets no
# descriptor 9, or a daemon that it starts would keep its turn.
unset line CDPATH
export LC_ALL=C PATH="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin${PATH:+:$PATH}"
umask 022
echo "$marker:begin" || exit
echo "$marker:begin" >&2
(eval "unset marker script; $script") 9>&-
status=$?
echo "$marker:end $status"
echo "$marker:end $status" >&2
