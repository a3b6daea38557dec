output "cluster_provisioned" {
  description = "An id that is known once the cluster is up, for other resources to depend on."
  value       = terraform_data.cluster.id
}

output "admin_password" {
  description = "The admin password that Rancher was installed with. It is null on a computer where the module has not run."
  sensitive   = true

  # The condition holds the read back until the command has written the file.
  value = terraform_data.cluster.id == "" ? null : try(chomp(file("${local.working_dir}/.bootstrap/rancher-cluster/terraform-password")), null)
}
