output "cluster_provisioned" {
  description = "An id that is known once the cluster is up, for other resources to depend on."
  value       = terraform_data.cluster.id
}

output "admin_password" {
  description = "The admin password that Rancher was installed with. It is null on a computer where the module has not run. A root output of it must be marked sensitive."
  sensitive   = true

  # The empty piece of the id keeps the path unknown, and so the file unread, until the command has written it.
  value = try(chomp(file("${local.working_dir}/.bootstrap/rancher-cluster/terraform-password${substr(terraform_data.cluster.id, 0, 0)}")), null)
}
