{{- $basic := .Files.Get "selectors/basic.yaml" | fromYamlArray }}
{{- $full := concat $basic (.Files.Get "selectors/sensitive.yaml" | fromYamlArray) }}
{{- range $name, $selectors := dict "rancher-resource-set-basic" $basic "rancher-resource-set-full" $full }}
---
apiVersion: resources.cattle.io/v1
kind: ResourceSet
metadata: {name: {{ $name }}}
controllerReferences: [{apiVersion: apps/v1, resource: deployments, namespace: cattle-system, name: rancher}]
resourceSelectors: {{ toJson $selectors }}
{{- end }}
