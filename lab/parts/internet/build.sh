#!/bin/sh
# The server that plays the internet.
set -eu
go build -C "$SOURCE/../.." -o "$PWD/internet" ./cmd/internet
