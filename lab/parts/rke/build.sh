#!/bin/sh
# bin/rke: the released command, built in a module of its own to get the library versions it was released with.
set -eu
printf 'module rke\n\ngo 1.26.0\n\nrequire github.com/rancher/rke v1.8.6\n' >"$WORK/go.mod"
go build -C "$WORK" -mod=mod -ldflags '-s -w -X main.VERSION=v1.8.6' -o "$PWD/bin/rke" github.com/rancher/rke
