# shellcheck shell=sh disable=SC2154
# Prints "TOOL KEY VALUE" for each tool's file, and for the record of where it came from.
for tool in $tools; do
	file=$directory/$tool
	[ -f "$file" ] || continue
	stat -c "$tool attributes %u:%g %a" "$file"
	[ ! -f "$directory/.$tool.bootstrap" ] || sed "s/^/$tool recorded-/" "$directory/.$tool.bootstrap"
	echo "$tool sha256 $(sha256sum <"$file" | cut -d ' ' -f 1)" &
done
wait
