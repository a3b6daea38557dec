#!/bin/sh
# publish-image.sh ROOT REPOSITORY...: packs ROOT as the only layer of each repository's images.
set -eu
mkdir -p blobs
tar -C "$1" -cf blobs/new .
sum=$(sha256sum <blobs/new | head -c 64)
mv blobs/new "blobs/$sum"
shift
for repository; do
	mkdir -p "$(dirname "repositories/$repository")"
	ln -sr "blobs/$sum" "repositories/$repository"
done
