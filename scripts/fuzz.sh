#!/bin/sh
# Runs every fuzz test in turn, each for the time in $1. What one finds stays in its package's testdata/fuzz, as a test.
set -eu
cd "$(dirname "$0")/.."
grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' internal | while IFS=: read -r file declaration; do
	go test "./$(dirname "$file")" -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "$1"
done
