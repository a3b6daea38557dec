#!/bin/sh
# Writes the completions and the man page that go into the packages.
set -eu
cd "$(dirname "$0")/.."
share=bin/share
mkdir -p $share/completions
go build -ldflags "-s -w -X github.com/bootstrap-k8s/bootstrap/internal/cli.version=$VERSION" -o $share/bootstrap ./cmd/bootstrap
for shell in bash zsh fish; do
	$share/bootstrap completion $shell >$share/completions/bootstrap.$shell
done
$share/bootstrap completion powershell >$share/completions/bootstrap.ps1
$share/bootstrap man >$share/bootstrap.1
gzip -9 --no-name --keep --force $share/bootstrap.1
rm $share/bootstrap
