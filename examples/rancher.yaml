# The main job: three nodes behind a jump host, with Rancher and a generated certificate.
version: 1
clusters:
  rancher-cluster:
    nodes: [10.0.1.5, 10.0.1.6, 10.0.1.7]
    ssh: {user: admin, key_path: ~/.ssh/id_ed25519, proxy_jump: [admin@bastion.example.com]}
    kubernetes_version: v1.32.6
    certificate: {dns_names: [rancher.example.com]}
    cert_manager: {version: v1.20.3}
    rancher: {version: 2.11.3}
