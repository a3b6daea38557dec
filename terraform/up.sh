#!/bin/sh
# Runs bootstrap for the Terraform module. main.tf sets the variables.
set -eu
umask 077
mkdir -p "${WORKING_DIR:?}"
cd "$WORKING_DIR"
# This has bootstrap name the module's inputs in its advice, and not flags.
export BOOTSTRAP_TERRAFORM=1
state=.bootstrap/rancher-cluster
# It holds no secret, and stays for commands run by hand.
inputs=bootstrap.tfvars.json
printf '%s\n' "${INPUTS:?}" >"$inputs"

# A cluster that ranchhand built is taken over once. The file that this writes is read by every later run.
for predecessor in ansible.*/rancher-cluster.rkestate; do
	[ ! -e "$predecessor" ] || [ -e bootstrap.yaml ] || "${BOOTSTRAP:?}" adopt . --var-file "$inputs"
done
"${BOOTSTRAP:?}" up --var-file "$inputs" --yes="${YES:?}" </dev/null
"$BOOTSTRAP" output admin-password --var-file "$inputs" >"$state/terraform-password.new"
# A failure must not empty the output that other resources read.
mv "$state/terraform-password.new" "$state/terraform-password"
