# shellcheck shell=sh disable=SC2154
# Prints what tells whose RKE2 is here. Images that were put in place beforehand are nobody's.
[ ! -f "$etc/config.yaml" ] || echo "config $(base64 -w 0 <"$etc/config.yaml")"
[ ! -f "$etc/bootstrap-inputs.sh" ] || echo inputs-script
[ ! -s "$data/agent/server-ca.crt" ] || echo "server-ca $(base64 -w 0 <"$data/agent/server-ca.crt")"
if [ -d "$data/server/tls" ] || [ -d "$data/server/db/etcd" ]; then
	echo 'used server'
elif [ -e "$data/agent/client-kubelet.crt" ]; then
	echo 'used agent'
fi
