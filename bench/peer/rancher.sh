#!/bin/bash
# For the scripts on the first node to source: cert-manager, Rancher and the login, on either engine.
# It waits with kubectl's watches, because `helm --wait` looks only every two seconds.
# shellcheck disable=SC2154 # the variables come from `settings`

retry() { until "$@"; do sleep 0.25; done; }

charts_and_certificates() {
	helm pull cert-manager --repo https://charts.jetstack.io --version "$cert_manager_version"
	helm pull rancher --repo https://releases.rancher.com/server-charts/stable --version "$rancher_version"
	local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc)
	"${new[@]}" -days 7300 -subj /CN=root -keyout ca.key -out ca.crt
	"${new[@]}" -days 365 -subj /CN=rancher-ingress -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
		-addext "subjectAltName=DNS:$name" -addext basicConstraints=CA:false
}

cert_manager() {
	kubectl -n "$ingress_namespace" create secret tls ingress-default-cert --cert tls.crt --key tls.key
	kubectl -n "$ingress_namespace" create secret tls issuer --cert ca.crt --key ca.key
	helm install cert-manager cert-manager-*.tgz -n cert-manager --create-namespace --set crds.enabled=true,startupapicheck.enabled=false
	kubectl -n cert-manager rollout status deployment
	cat >renewal.yaml <<-END
		apiVersion: cert-manager.io/v1
		kind: Issuer
		metadata: {name: issuer}
		spec: {ca: {secretName: issuer}}
		---
		apiVersion: cert-manager.io/v1
		kind: Certificate
		metadata: {name: ingress-default-cert}
		spec: {secretName: ingress-default-cert, issuerRef: {name: issuer}, commonName: rancher-ingress, dnsNames: [$name],
		  duration: 8760h, privateKey: {algorithm: ECDSA, size: 256}}
	END
	retry kubectl -n "$ingress_namespace" apply -f renewal.yaml
	kubectl -n "$ingress_namespace" wait --for condition=Ready --timeout 10m certificate ingress-default-cert
}

# rancher [FLAG...]: the flags are for helm.
rancher() {
	kubectl create namespace cattle-system
	kubectl -n cattle-system create secret generic tls-ca --from-file cacerts.pem=ca.crt
	# ingress-nginx's admission webhook may need a moment more than its pods.
	retry helm upgrade --install rancher rancher-*.tgz -n cattle-system "$@" \
		--set "tls=external,privateCA=true,replicas=${#nodes[@]},antiAffinity=required,auditLog.level=1,bootstrapPassword=$password"
	kubectl -n cattle-system rollout status deployment/rancher
	# Rancher installs its webhook by itself. From then on, the API refuses logins and Secrets until that answers.
	kubectl -n cattle-system wait --for create --timeout 10m deployment/rancher-webhook
	kubectl -n cattle-system rollout status deployment/rancher-webhook
}

# log_in NODE...
log_in() {
	for node; do
		retry curl -fsSo /dev/null --cacert ca.crt --resolve "$name:443:$node" "https://$name/v3-public/localProviders/local?action=login" \
			--json "{\"username\": \"admin\", \"password\": \"$password\"}"
	done
	kubectl patch settings.management.cattle.io server-url --type merge --patch "{\"value\": \"https://$name\"}"
}
