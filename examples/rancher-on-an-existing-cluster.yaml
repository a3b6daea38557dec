# Rancher on a cluster that something else built, whose API only a jump host reaches.
version: 1
clusters:
  platform:
    kube_config: {host: "https://10.0.2.10:6443", token: "env::PLATFORM_TOKEN"}
    ssh: {proxy_jump: [admin@bastion.example.com]}
    kubernetes_version: "1.32"
    rancher: {hostname: rancher.example.com, ingress_class: nginx}
