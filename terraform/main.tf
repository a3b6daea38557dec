terraform {
  required_version = ">= 1.4"
}

locals {
  working_dir = abspath(pathexpand(var.working_dir == "" ? "." : var.working_dir))

  # Secrets are only named here. Their values go by environment.
  all_inputs = {
    node_ips                  = var.node_ips
    ssh_key_path              = abspath(pathexpand(var.ssh_key_path))
    ssh_username              = var.ssh_username
    ssh_proxy_host            = var.ssh_proxy_host
    ssh_proxy_user            = var.ssh_proxy_user
    ansible_ssh_retries       = var.ansible_ssh_retries
    ansible_ssh_timeout       = var.ansible_ssh_timeout
    cert_dnsnames             = var.cert_dnsnames
    cert_ipaddresses          = var.cert_ipaddresses
    rke_version               = var.rke_version
    kubectl_version           = var.kubectl_version
    helm_version              = var.helm_version
    cert_manager_version      = var.cert_manager_version
    rancher_version           = var.rancher_version
    rancher_image_tag         = var.rancher_image_tag
    helm_v3_registry_host     = var.helm_v3_registry_host
    helm_v3_registry_user     = var.helm_v3_registry_user
    helm_v3_namespace         = var.helm_v3_namespace
    newrelic_namespace        = var.newrelic_namespace
    newrelic_service_name     = var.newrelic_service_name
    newrelic_service_version  = var.newrelic_service_version
    provider                  = var.engine
    kubernetes_version        = var.kubernetes_version
    helm_v3_registry_password = nonsensitive(var.helm_v3_registry_password == "") ? null : "env::NEWRELIC_REGISTRY_PASSWORD"
    newrelic_license_key      = nonsensitive(var.newrelic_license_key == "") ? null : "env::NEWRELIC_LICENSE_KEY"
  }
  inputs = jsonencode({ for name, value in local.all_inputs : name => value if value != null && value != "" })

  secrets = {
    RANCHER_PASSWORD           = var.admin_password
    NEWRELIC_LICENSE_KEY       = var.newrelic_license_key
    NEWRELIC_REGISTRY_PASSWORD = var.helm_v3_registry_password
  }
}

# Destroying this resource leaves the cluster alone, as ranchhand does.
resource "terraform_data" "cluster" {
  triggers_replace = [local.inputs, local.working_dir, sha256(jsonencode(local.secrets))]

  provisioner "local-exec" {
    interpreter = ["sh"]
    command     = abspath("${path.module}/up.sh")

    # Terraform would hide all output of a command with sensitive variables, and bootstrap prints no secret.
    environment = merge({ for name, value in local.secrets : name => nonsensitive(value) }, {
      BOOTSTRAP   = var.bootstrap
      INPUTS      = local.inputs
      WORKING_DIR = local.working_dir
      YES         = var.yes
    })
  }
}
