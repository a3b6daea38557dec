#!/bin/sh
# The login key of every machine, and the CA that the lab's internet answers under.
set -eu
ssh-keygen -q -t ed25519 -N '' -C lab -f id_ed25519
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj '/CN=bootstrap lab' -keyout ca.key -out ca.crt
