#!/bin/sh
# Takes the member with the peer URL $peer out of etcd, if it is in.
set -eu
members=$(docker exec etcd etcdctl member list)
id=$(printf '%s\n' "$members" | awk -F ', ' -v peer="${peer:?}" '$4 == peer { print $1 }')
[ -z "$id" ] || docker exec etcd etcdctl member remove "$id"
