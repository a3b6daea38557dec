version: 1
laptop_proxy: {https: "http://me:p%40ss-word@proxy.example.com:3128"}
clusters:
  mgmt:
    provider: rke
    nodes:
      - 10.0.1.5
      - ubuntu@NODE-2.example.test:2222
      - {address: "2001:db8::7", internal_address: 10.0.1.7, roles: [worker]}
    ssh:
      user: rocky
      key_path: keys/id_ed25519
      proxy_jump: [admin@bastion.example.com]
      timeout: 45s
    kubernetes_version: 1.30
    docker: {version: 27.5, daemon_json: {data-root: /data/docker}}
    certificate:
      dns_names: ["*.example.com", rancher.example.com]
      ip_addresses: [203.0.113.7]
    rke: {network: {plugin: calico}}
    proxy: {http: "proxy.example.com:3128", no_proxy: [.example.com, 10.0.0.0/8]}
    rancher:
      version: v2.11.3
      admin_password: "café 0123456789"
    addons:
      - metrics-server
      - {id: web, use: helm, with: {chart: ./charts/web, values: {replicas: 2}}}
      - {id: quota, use: manifest, needs: web, with: {path: quota.yaml}}
  old:
    kube_config: {path: old.kubeconfig, context: admin}
