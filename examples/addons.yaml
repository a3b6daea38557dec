# One add-on of each kind that works on a cluster. Those that do not need each other run at once.
version: 1
clusters:
  staging:
    kube_config: {path: staging.kubeconfig, context: admin}
    addons:
      - metrics-server
      - cert-manager
      - id: web
        use: helm
        with: {chart: files/web, namespace: web, values: {greeting: "Hello from ${cluster.name}"}}
      - id: podinfo
        use: helm
        with: {chart: "oci://ghcr.io/stefanprodan/charts/podinfo", version: 6.9.0, namespace: podinfo, wait: false}
      - id: quota
        use: manifest
        needs: [web]
        with: {path: files/quota.yaml, namespace: web}
      - id: settings
        use: kustomize
        needs: [web]
        with: {path: files/production}
      - id: more-dns
        use: patch
        with: {target: {kind: Deployment, namespace: kube-system, name: coredns}, patch: {spec: {replicas: 3}}, optional: true}
      - id: podinfo-ready
        use: wait
        needs: [podinfo]
        with: {target: {kind: Deployment, namespace: podinfo, name: podinfo}, timeout: 3m}
