apiVersion: v2
name: rancher-backup
description: A stand-in for the chart of Rancher's backup operator, after v7.0.3 of rancher/backup-restore-operator
version: 106.0.4+up7.0.3
appVersion: 7.0.3
kubeVersion: ">= 1.30.0-0"
annotations:
  catalog.cattle.io/kube-version: ">= 1.30.0-0 < 1.33.0-0"
  catalog.cattle.io/rancher-version: ">= 2.11.0-0 < 2.12.0-0"
