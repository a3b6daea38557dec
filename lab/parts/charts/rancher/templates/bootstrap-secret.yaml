{{- /* A Secret that is already there beats the value, and Helm makes it anew on every install and upgrade. */}}
{{- $stored := lookup "v1" "Secret" .Release.Namespace "bootstrap-secret" | dig "data" "bootstrapPassword" "" }}
{{- with $stored | default (.Values.bootstrapPassword | b64enc) }}
apiVersion: v1
kind: Secret
metadata:
  name: bootstrap-secret
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/resource-policy: keep
data:
  bootstrapPassword: {{ quote . }}
{{- end }}
