image: {repository: rancher/backup-restore-operator}
imagePullPolicy: Always
persistence: {enabled: false, storageClass: "-", volumeName: "", size: 2Gi}
nodeSelector: {}
tolerations: []
global:
  cattle: {systemDefaultRegistry: ""}
  kubectl: {repository: rancher/kuberlr-kubectl, tag: v4.0.3}
