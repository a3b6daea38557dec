#!/bin/sh
# bin/: OpenTofu.
set -eu
version=1.11.5
if command -v micromamba; then
	micromamba create -qy -p "$WORK/env" -c conda-forge "opentofu=$version"
	install -D -t bin "$WORK/env/bin/tofu"
else
	release=https://github.com/opentofu/opentofu/releases/download/v$version
	archive=tofu_${version}_linux_$ARCH.tar.gz sums=tofu_${version}_SHA256SUMS
	(cd "$WORK" && curl -fsSL --retry 3 -O "$release/$archive" -O "$release/$sums" && sha256sum --check --ignore-missing "$sums" && tar -xzf "$archive" tofu)
	install -D -t bin "$WORK/tofu"
fi
