# shellcheck shell=sh disable=SC2154
# Runs the user's $command. The login shell has already read its rc files.
if [ -n "$marker" ]; then
	echo "$marker"
	echo "$marker" >&2
fi
case $SHELL in
*/bash) exec "$SHELL" --norc -c "$command" ;;
*) exec /bin/sh -c "$command" ;;
esac
