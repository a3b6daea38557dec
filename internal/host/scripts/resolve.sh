# shellcheck shell=sh disable=SC2154
# Prints the IPv4 addresses of $name, the node's own ones, and the one at which SSH arrived.
getent ahostsv4 -- "$name" | awk '$2 == "STREAM" { print "resolved", $1 }'
ip -o -4 address show | awk '{ sub("/.*", "", $4); print "own", $4 }'
echo "${SSH_CONNECTION:-}" | awk '{ print "arrived", $3 }'
