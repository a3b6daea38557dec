apiVersion: v1
kind: ServiceAccount
metadata: {name: rancher}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rancher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: rancher, namespace: {{ .Release.Namespace }}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: rancher-critical}
value: 1000000000
---
apiVersion: v1
kind: ConfigMap
metadata: {name: rancher-config}
data: {priorityClassName: rancher-critical}
---
apiVersion: v1
kind: Service
metadata:
  name: rancher
  labels: {app: rancher}
spec:
  selector: {app: rancher}
  ports:
    - {name: http, port: 80, targetPort: 80}
    - {name: https-internal, port: 443, targetPort: 444}
