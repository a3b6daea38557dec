# What the full set adds. Note what it leaves out: Helm's records, bootstrap-secret, and most Secrets in Fleet's workspaces.
- apiVersion: v1
  kinds: [secrets]
  namespaceRegexp: ^(cattle|p|c|user|u)-|^local$
  excludeResourceNameRegexp: ^(bootstrap-secret|csp-adapter-cache)$|^rancher-csp-adapter
  labelSelectors: {matchExpressions: [{key: owner, operator: NotIn, values: [helm]}]}
- apiVersion: v1
  kinds: [secrets]
  namespaceRegexp: "^(cattle-)?fleet-"
  excludeResourceNameRegexp: ^import-token
  labelSelectors: {matchLabels: {fleet.cattle.io/managed: "true"}, matchExpressions: [{key: owner, operator: NotIn, values: [helm]}]}
- {apiVersion: v1, kinds: [secrets], labelSelectors: {matchLabels: {resources.cattle.io/backup: "true"}}}
- apiVersion: v1
  kinds: [secrets]
  namespaces: [fleet-default]
  resourceNameRegexp: (machine-driver-secret|machine-provision|admission-configuration-psact)$|^(harvesterconfig|registryconfig-auth|harvester-cloud-provider-config)
- {apiVersion: v1, kinds: [secrets], namespaces: [fleet-default], fieldSelectors: {type: rke.cattle.io/machine-plan}}
- {apiVersion: v1, kinds: [secrets], namespaces: [fleet-default], fieldSelectors: {type: rke.cattle.io/machine-state}}
- {apiVersion: v1, kinds: [secrets], namespaces: [fleet-default], fieldSelectors: {type: rke.cattle.io/cluster-state}}
