{{- define "account" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ . }}, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ . }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: {{ . }}, namespace: kube-system}]
{{- end }}
