#!/bin/sh
# The lab's own keys for the Docker CE repositories: one for debs and one for rpms, as Docker has.
set -eu
export GNUPGHOME="$WORK"
trap 'gpgconf --kill gpg-agent' EXIT
for format in deb rpm; do
	gpg --batch --passphrase '' --quick-generate-key "Lab Release (CE $format) <$format@lab.test>" rsa2048 sign never
	gpg --armor --export "$format@lab.test" >"$format.pub"
	gpg --armor --export-secret-keys "$format@lab.test" >"$format.key"
done
