# shellcheck shell=sh disable=SC2154
# Keeps this session's stdin, stdout and stderr open while process $borrower
# lives. It uses them through /proc, because its own are a terminal.
echo "$marker:pid $$"
while [ -d "/proc/$borrower" ]; do
	sleep 0.2
done
