{{- /* As in the real chart, the kinds are templates, so they go with the release. Unknown fields of a spec are dropped. */}}
{{- define "kind" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: {{ lower .kind }}s.resources.cattle.io}
spec:
  group: resources.cattle.io
  scope: Cluster
  names: {kind: {{ .kind }}, plural: {{ lower .kind }}s}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, properties: { {{- .fields -}} }}}
{{- end }}
{{- $any := "{type: object, x-kubernetes-preserve-unknown-fields: true}" }}
{{- $shared := printf "encryptionConfigSecretName: {type: string}, storageLocation: %s" $any }}
{{- $backup := "resourceSetName: {type: string}, schedule: {type: string}, retentionCount: {type: integer, minimum: 1}" }}
{{- $restore := "backupFilename: {type: string}, prune: {type: boolean}, ignoreErrors: {type: boolean}, deleteTimeoutSeconds: {type: integer, maximum: 10}" }}
{{- $work := "spec: {type: object, required: [%s], properties: {%s, %s}}, status: %s" }}
{{- include "kind" (dict "kind" "Backup" "fields" (printf $work "resourceSetName" $backup $shared $any)) }}
{{- include "kind" (dict "kind" "Restore" "fields" (printf $work "backupFilename" $restore $shared $any)) }}
{{- $lists := printf "resourceSelectors: {type: array, items: %s}, controllerReferences: {type: array, items: %s}" $any $any }}
{{- include "kind" (dict "kind" "ResourceSet" "fields" $lists) }}
