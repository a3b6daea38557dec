# New Relic from its public repository, and from a private registry with a Google service account's key.
version: 1
clusters:
  public:
    kube_config: {path: public.kubeconfig}
    addons:
      - use: newrelic
        with: {license_key: "env::NEWRELIC_LICENSE_KEY", values: {global: {lowDataMode: true}}}
  private:
    kube_config: {path: private.kubeconfig}
    addons:
      - use: newrelic
        with:
          license_key: "env::NEWRELIC_LICENSE_KEY"
          repository: oci://europe-docker.pkg.dev/acme/charts
          username: _json_key
          password_base64: "env::REGISTRY_KEY_BASE64"
