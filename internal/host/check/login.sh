# shellcheck shell=sh
# What must be asked without sudo, which drops SSH_CONNECTION.
echo "clock $(date +%s.%N)"
echo "${SSH_CONNECTION:-}" | awk '{ print "ssh-client", $1 }'
