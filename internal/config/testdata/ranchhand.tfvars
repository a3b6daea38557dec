# All 25 variables.
node_ips            = ["10.0.1.5", "10.0.1.6", "10.0.1.7"]
ssh_username        = "ubuntu"
ssh_key_path        = "keys/id_rsa"
ssh_proxy_host      = "bastion.example.com"
ssh_proxy_user      = "jump"
ansible_ssh_retries = 5
ansible_ssh_timeout = 20
working_dir         = "out"
cert_dnsnames       = ["rancher.example.com"]
cert_ipaddresses    = ["203.0.113.7"]
admin_password      = "a,b\\c'd\"$e{f}123"

rke_version          = "v1.4.8"
kubectl_version      = "v1.26.7"
helm_version         = "v3.14.0"
cert_manager_version = "v1.13.1"
rancher_version      = "2.7.5"
rancher_image_tag    = "v2.7.5"

helm_v3_registry_host     = "registry.example.com"
helm_v3_registry_user     = "_json_key"
helm_v3_registry_password = "eyJrZXkiOiAic2VjcmV0In0="
helm_v3_namespace         = "acme/charts"
newrelic_license_key      = "0123456789NRAL"
newrelic_namespace        = "observability"
newrelic_service_name     = "bundle"
newrelic_service_version  = "1.11.3-0.1.0"
