# shellcheck shell=sh disable=SC2154
# Runs $inner as root. $option is -n, or -S to ask for a password on stderr.
# The argument of $inner is the one variable that it needs and sudo drops.
export LC_ALL=C PATH="${PATH:+$PATH:}/usr/bin:/bin"
if [ "$(id -u)" = 0 ]; then
	exec /bin/sh -c "$inner" sh "${SSH_CONNECTION:-}"
fi
if ! command -v sudo >/dev/null; then
	echo "$marker:nosudo" >&2
	exit 1
fi
# -k: a password typed elsewhere must not make sudo seem to need none.
exec sudo -k -H "$option" -p "$marker:password
" /bin/sh -c "$inner" sh "${SSH_CONNECTION:-}"
