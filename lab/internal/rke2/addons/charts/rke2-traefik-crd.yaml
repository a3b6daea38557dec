apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tlsstores.traefik.io}
spec:
  group: traefik.io
  scope: Namespaced
  names: {kind: TLSStore, plural: tlsstores}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
