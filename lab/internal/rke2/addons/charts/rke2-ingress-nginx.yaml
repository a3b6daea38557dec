{{ template "account" "rke2-ingress-nginx" }}
---
# In the real chart too, being the default shows in the controller's flag and not on the class.
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: k8s.io/ingress-nginx}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: rke2-ingress-nginx-controller, namespace: kube-system}
data: {{ json .Values.Controller.Config }}
---
apiVersion: v1
kind: Secret
metadata: {name: rke2-ingress-nginx-admission, namespace: kube-system}
data: {cert: {{ json .WebhookCertificate }}, key: {{ json .WebhookKey }}}
---
apiVersion: v1
kind: Service
metadata: {name: rke2-ingress-nginx-controller-admission, namespace: kube-system}
spec:
  selector: {app.kubernetes.io/name: rke2-ingress-nginx}
  ports: [{name: https-webhook, port: 443, targetPort: 8443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: rke2-ingress-nginx-admission}
webhooks:
  - name: validate.nginx.ingress.kubernetes.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    rules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [ingresses]}]
    clientConfig:
      caBundle: {{ json .WebhookCertificate }}
      service: {name: rke2-ingress-nginx-controller-admission, namespace: kube-system, path: /networking/v1/ingresses}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rke2-ingress-nginx-controller
  namespace: kube-system
  labels: {app.kubernetes.io/name: rke2-ingress-nginx, app.kubernetes.io/component: controller}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: rke2-ingress-nginx}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rke2-ingress-nginx, app.kubernetes.io/component: controller}
    spec:
      serviceAccountName: rke2-ingress-nginx
      containers:
        - name: rke2-ingress-nginx-controller
          image: {{ .Image "nginx-ingress-controller:v1.14.5-hardened2" }}
          args:
            - /nginx-ingress-controller
            - --configmap=kube-system/rke2-ingress-nginx-controller
            - --validating-webhook-certificate=/usr/local/certificates/cert
            - --validating-webhook-key=/usr/local/certificates/key
            - --watch-ingress-without-class={{ .IsDefault "ingress-nginx" }}
            {{- range $name, $value := .Values.Controller.ExtraArgs }}
            - {{ printf "--%s=%s" $name $value | json }}
            {{- end }}
          ports:
            - {name: http, containerPort: 80, hostPort: 80}
            - {name: https, containerPort: 443, hostPort: 443}
          readinessProbe: {httpGet: {path: /healthz, port: 10254}, periodSeconds: 1, timeoutSeconds: 5}
          volumeMounts: [{name: webhook-cert, mountPath: /usr/local/certificates}]
      volumes: [{name: webhook-cert, secret: {secretName: rke2-ingress-nginx-admission}}]
