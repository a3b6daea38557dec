#!/bin/sh
# Prints the checkout's version: the tag, as v1.2.0, or v1.2.0+3.gabc1234 three commits after it.
# Unlike git's own form, this one sorts after the tag for dpkg and is valid for semver.
set -eu
cd "$(dirname "$0")/.."
if ! commit=$(git rev-parse --short HEAD 2>/dev/null); then
	echo v0.0.0+unknown
	exit
fi
tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*' 2>/dev/null) || tag=
since=$(git rev-list --count "${tag:+$tag..}HEAD")
dirty=$(git status --porcelain --untracked-files=no | sed -n '1s/.*/.dirty/p')
if [ "$since$dirty" = 0 ]; then
	echo "$tag"
else
	echo "${tag:-v0.0.0}+$since.g$commit$dirty"
fi
