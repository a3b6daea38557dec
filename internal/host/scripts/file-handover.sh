# shellcheck shell=sh disable=SC2154
# Gives $staged its owner before it takes the place of $path.
if ! chown -h -- "$owner" "$staged"; then
	rm -f -- "$staged"
	exit 1
fi
mv -fT -- "$staged" "$path"
