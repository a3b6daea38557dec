# shellcheck shell=sh disable=SC2154
# The commands of a rekey; the caller appends the ones to run.
set -eu
passwd=$data/server/cred/passwd

# `token rotate` stores this file in the datastore, and nothing else would get a new agents' token there. With the old
# server's token in it, that command can be repeated whatever an earlier attempt has done.
set_passwords() {
	(umask 077 && agents=$agents server=$server awk -F , -v OFS=, \
		'NF < 4 { print; next } { user = $(NF - 2); password = ENVIRON[user == "node" ? "agents" : "server"] }
		user == "node" || user == "server" { print password, user, $(NF - 1), $NF; next } 1' "$passwd" >"$passwd.new")
	mv -fT "$passwd.new" "$passwd"
}

# Without --force, RKE2 wants CAs that the old ones have signed, and the old service-account key beside the new.
store_cas() {
	"$prefix/bin/rke2" certificate rotate-ca --path "$folder" --force >&2
	rm -rf "$folder"
}

encrypt() { "$prefix/bin/rke2" secrets-encrypt "$1" >&2; }

encryption_status() {
	status=$("$prefix/bin/rke2" secrets-encrypt status --output json)
	echo "status $(echo "$status" | base64 -w 0)"
}

keys_written() { echo "written $(stat -c %Z "$data/server/cred/encryption-config.json")"; }
