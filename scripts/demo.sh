#!/bin/sh
# demo.sh rke|rke2: runs the main job on three lab machines behind a jump host, and leaves them running.
# `make demo` builds what it needs.
set -eu
cd "$(dirname "$0")/.."
export BOOTSTRAP_LAB_NAME=demo
engine=${1:?name the engine, or run make demo}

machines=$(bin/lab up 3)
value() { printf '%s\n' "$machines" | awk -v name="$1" '$1 == name { print $2 }'; }
rm -rf demo
mkdir demo
bin/lab laptop bin/bootstrap init -f demo/bootstrap.yaml --provider "$engine" \
	--node-ips "$(value node1),$(value node2),$(value node3)" \
	--ssh-username "$(value user)" --ssh-key-path "$(value key)" --ssh-proxy-host "$(value jump)" --ssh-proxy-user "$(value user)" \
	--cert-dnsnames rancher.example.test --cert-ipaddresses "$(value node1)"
cd demo
../bin/lab laptop ../bin/bootstrap up

cat <<END

Look around from the lab's laptop, which reaches nothing but the jump host's port 22:

  cd demo && ../bin/lab -name demo laptop bash
  ../bin/bootstrap status
  ../bin/bootstrap ssh $(value node1) -- kubectl get pods --all-namespaces

Tear it down:

  make demo-down
END
