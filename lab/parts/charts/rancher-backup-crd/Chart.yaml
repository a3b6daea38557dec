apiVersion: v2
name: rancher-backup-crd
description: A stand-in for the kinds of Rancher's backup operator, after v7.0.3 of rancher/backup-restore-operator
version: 106.0.4+up7.0.3
appVersion: 7.0.3
