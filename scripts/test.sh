#!/bin/sh
# Runs every test, passing its arguments to `go test`, and ends with what was skipped, what failed, and why.
set -eu
cd "$(dirname "$0")/.."
log=$(mktemp)
trap 'rm -f "$log"' EXIT

run() {
	{ go test "$@" 2>&1 || echo 'FAIL	go test'; } | tee -a "$log" | grep -vE '^(=== |\? |PASS$| *--- PASS)' || true
}
# The cluster tests run last and alone: a cluster needs the whole machine.
# shellcheck disable=SC2046 # one word for each package
run -v "$@" $(go list ./... | grep -v '/e2e$')
run -C lab/workloads -v "$@" ./...
run -v "$@" -timeout 6h ./e2e

count() { grep -c -- "^ *--- $1" "$log" || true; }
if [ "$(count SKIP)" != 0 ]; then
	echo 'Skipped, and why:'
	# The reason is the last line that the test logged, which for a subtest comes long before its verdict.
	awk '$1 == "===" { test = $3 }
		$1 == "---" && $2 == "SKIP:" { print "  " logged[$3] }
		sub(/^ +[^ ]+\.go:[0-9]+: /, "") { logged[test] = $0 }' "$log" | sort | uniq -c
fi
# What passing tests log would drown a failure, so the last lines of each failed test are said again.
awk -v most=40 '$1 == "===" { test = $3; next }
	$1 == "---" && $2 == "FAIL:" {
		print
		for (i = (lines[$3] > most ? lines[$3] - most : 0); i < lines[$3]; i++) print logged[$3, i]
	}
	/^(panic: |FAIL\t)/ && !/go test$/
	/^(ok  |FAIL)\t/ { split("", lines) }
	/^    / && $1 != "---" { logged[test, lines[test]++] = $0 }' "$log"
echo "$(count PASS) passed, $(count FAIL) failed, $(count SKIP) skipped"
! grep -q '^FAIL' "$log"
