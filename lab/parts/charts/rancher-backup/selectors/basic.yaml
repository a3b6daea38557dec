# What the real set selects, less Elemental, the retired rancher-operator, and the roles of the clouds' operators. It has no Secret.

# Kinds, and their objects.
- apiVersion: apiextensions.k8s.io/v1
  resourceNameRegexp: (management|project|catalog|resources|provisioning|rke-machine-config|rke-machine|rke|fleet|gitjob|aks|eks|gke).cattle.io$|cluster.x-k8s.io$
- {apiVersion: management.cattle.io/v3, kindsRegexp: ., excludeKinds: [tokens, rancherusernotifications]}
- apiVersion: management.cattle.io/v3
  kinds: [tokens]
  labelSelectors: {matchExpressions: [{key: authn.management.cattle.io/kind, operator: NotIn, values: [provisioning]}]}
- {apiVersion: fleet.cattle.io/v1alpha1, kindsRegexp: ., excludeKinds: [bundledeployments]}
- {apiVersion: catalog.cattle.io/v1, kinds: [clusterrepos]}
- {apiVersion: catalog.cattle.io/v1, kinds: [UIPlugin], namespaces: [cattle-ui-plugin-system]}
- {apiVersion: resources.cattle.io/v1, kinds: [ResourceSet]}
- {apiVersion: project.cattle.io/v3}
- {apiVersion: provisioning.cattle.io/v1}
- {apiVersion: rke.cattle.io/v1}
- {apiVersion: rke-machine.cattle.io/v1}
- {apiVersion: rke-machine-config.cattle.io/v1}
- {apiVersion: cluster.x-k8s.io/v1beta1}
- {apiVersion: gitjob.cattle.io/v1}
- {apiVersion: aks.cattle.io/v1}
- {apiVersion: eks.cattle.io/v1}
- {apiVersion: gke.cattle.io/v1}

# Kubernetes' own.
- {apiVersion: v1, kinds: [namespaces], resourceNames: [local], resourceNameRegexp: ^(cattle|p|c|user|u|local|fleet)-}
- {apiVersion: v1, kinds: [namespaces], labelSelectors: {matchLabels: {app.kubernetes.io/managed-by: rancher}}}
- apiVersion: v1
  kinds: [serviceaccounts]
  namespaceRegexp: ^(cattle|p|c|user|u|fleet)-|^local$
  excludeResourceNameRegexp: ^(default|rancher-csp-adapter)$
- {apiVersion: v1, kinds: [configmaps], namespaces: [cattle-system], namespaceRegexp: "^(cattle-)?fleet-"}
- {apiVersion: v1, kinds: [configmaps], resourceNames: [provisioning-log], namespaceRegexp: ^c-m-}
- apiVersion: rbac.authorization.k8s.io/v1
  kinds: [roles, rolebindings]
  namespaceRegexp: ^(cattle|p|c|user|u|fleet)-|^local$
  excludeResourceNameRegexp: ^rancher-csp-adapter
- apiVersion: rbac.authorization.k8s.io/v1
  kinds: [clusterrolebindings]
  resourceNameRegexp: ^(cattle|clusterrolebinding|globaladmin-user|grb-u|crb|fleet|gitjob)-
- apiVersion: rbac.authorization.k8s.io/v1
  kinds: [clusterroles]
  resourceNames: [create-ns, gitjob]
  resourceNameRegexp: ^(cattle|p|c|local|user|u|project|fleet)-
- {apiVersion: scheduling.k8s.io/v1, kinds: [priorityclasses], resourceNames: [rancher-critical]}
- {apiVersion: apps/v1, kinds: [deployments], namespaceRegexp: "^(cattle-)?fleet-", resourceNames: [gitjob], resourceNameRegexp: ^fleet-}
- apiVersion: apps/v1
  kinds: [deployments]
  namespaces: [cattle-system]
  resourceNames: [aks-config-operator, eks-config-operator, gke-config-operator]
