# TiDB Operator on a GKE cluster and on an Alibaba ACK cluster, each with its platform's storage.
version: 1
clusters:
  on-gke:
    kube_config: {path: gke.kubeconfig}
    addons:
      - use: tidb-operator
        with: {platform: gke, admin_user: ops@example.com, values: {controllerManager: {replicas: 2}}}
  on-ack:
    kube_config: {path: ack.kubeconfig}
    addons:
      - use: tidb-operator
        with:
          platform: ack
          access_key_id: "env::ALIBABA_CLOUD_ACCESS_KEY_ID"
          access_key_secret: "env::ALIBABA_CLOUD_ACCESS_KEY_SECRET"
