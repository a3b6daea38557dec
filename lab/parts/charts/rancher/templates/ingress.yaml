{{- $endsTLS := eq .Values.tls "ingress" }}
{{- $issued := and $endsTLS (ne .Values.ingress.tls.source "secret") }}
{{- if eq .Values.ingress.tls.source "letsEncrypt" }}{{ fail "the lab has no Let's Encrypt" }}{{ end }}
{{- if and .Values.ingress.enabled (or (semverCompare "< 2.14" .Chart.Version) (eq .Values.networkExposure.type "ingress")) }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: rancher
  labels: {app: rancher}
  annotations:
    {{- if not $endsTLS }}
    nginx.ingress.kubernetes.io/ssl-redirect: "false"
    {{- else if $issued }}
    cert-manager.io/issuer: rancher
    {{- end }}
    {{- if .Values.ingress.includeDefaultExtraAnnotations }}
    nginx.ingress.kubernetes.io/proxy-connect-timeout: "30"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "1800"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "1800"
    {{- end }}
    {{- with .Values.ingress.extraAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- with .Values.ingress.ingressClassName }}
  ingressClassName: {{ . }}
  {{- end }}
  rules:
    - host: {{ .Values.hostname }}
      http:
        paths:
          - path: /
            pathType: ImplementationSpecific
            backend:
              service: {name: rancher, port: {number: 80}}
  {{- if $endsTLS }}
  tls:
    - secretName: {{ .Values.ingress.tls.secretName }}
      hosts:
        - {{ .Values.hostname }}
  {{- end }}
{{- end }}
{{- if $issued }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: rancher}
spec:
  ca: {secretName: tls-rancher}
{{- end }}
