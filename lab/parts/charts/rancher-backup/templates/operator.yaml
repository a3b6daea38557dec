{{- $v := .Values }}
{{- if and (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "") (not (.Capabilities.APIVersions.Has "resources.cattle.io/v1/Restore")) }}
{{- fail "the chart rancher-backup-crd has to be installed first" }}
{{- end }}
{{- $registry := $v.global.cattle.systemDefaultRegistry | empty | ternary "" (print $v.global.cattle.systemDefaultRegistry "/") }}
{{- $claim := $v.persistence.volumeName | default (printf "%s-%d" .Release.Name .Release.Revision) }}
{{- $nodes := merge (dict "kubernetes.io/os" "linux") $v.nodeSelector | toJson }}
{{- $labels := dict "app.kubernetes.io/name" "rancher-backup" "app.kubernetes.io/instance" .Release.Name | toJson }}
{{- $hook := "{helm.sh/hook: 'post-install, post-upgrade', helm.sh/hook-delete-policy: 'hook-succeeded, before-hook-creation'}" }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: rancher-backup}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rancher-backup}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: rancher-backup, namespace: {{ .Release.Namespace }}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: rancher-backup}
spec:
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec:
      serviceAccountName: rancher-backup
      nodeSelector: {{ $nodes }}
      tolerations: {{ toJson $v.tolerations }}
      containers:
        - name: rancher-backup
          image: {{ $registry }}{{ $v.image.repository }}:v{{ .Chart.AppVersion }}
          imagePullPolicy: {{ $v.imagePullPolicy }}
          env:
            - {name: CHART_NAMESPACE, value: {{ .Release.Namespace }}}
      {{- if $v.persistence.enabled }}
            - {name: DEFAULT_PERSISTENCE_ENABLED, value: persistence-enabled}
          volumeMounts: [{name: pv-storage, mountPath: /var/lib/backups}]
      volumes: [{name: pv-storage, persistentVolumeClaim: {claimName: {{ $claim }}}}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ $claim }}}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote $v.persistence.size }}}}
  {{- with $v.persistence.storageClass }}
  storageClassName: {{ eq . "-" | ternary "" . | quote }}
  {{- end }}
  {{- with $v.persistence.volumeName }}
  volumeName: {{ quote . }}
  {{- end }}
      {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: rancher-backup-default-allow-all}
spec: {podSelector: {}, policyTypes: [Ingress, Egress], ingress: [{}], egress: [{}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: rancher-backup-patch-sa, annotations: {{ $hook }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: rancher-backup-patch-sa, annotations: {{ $hook }}}
rules: [{apiGroups: [""], resources: [serviceaccounts], verbs: [get, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: rancher-backup-patch-sa, annotations: {{ $hook }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rancher-backup-patch-sa}
subjects: [{kind: ServiceAccount, name: rancher-backup-patch-sa, namespace: {{ .Release.Namespace }}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: rancher-backup-patch-sa, annotations: {{ $hook }}}
spec:
  backoffLimit: 1
  template:
    spec:
      serviceAccountName: rancher-backup-patch-sa
      securityContext: {runAsNonRoot: true, runAsUser: 1000}
      restartPolicy: Never
      nodeSelector: {{ $nodes }}
      tolerations: {{ toJson $v.tolerations }}
      containers:
        - name: patch
          image: {{ $registry }}{{ $v.global.kubectl.repository }}:{{ $v.global.kubectl.tag }}
          command: [kubectl, -n, {{ .Release.Namespace }}, patch, serviceaccount, default, -p, '{"automountServiceAccountToken": false}']
