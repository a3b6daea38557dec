#!/bin/sh
# Three chart repositories: cert-manager's real chart from its Go module, and the stand-ins for Rancher's and its backup operator's.
set -eu
helm() { HOME=$WORK "$KUBERNETES/bin/helm" "$@"; }

module=github.com/cert-manager/cert-manager
go mod download -C "$SOURCE/../../workloads" $module
real=$(go list -C "$SOURCE/../../workloads" -m -f '{{.Dir}}' $module)/deploy/charts/cert-manager
for version in v1.19.2 v1.20.3 v1.21.1 v1.21.3; do
	helm package "$real" --version $version --app-version $version --destination www/charts.jetstack.io/charts
done
helm repo index www/charts.jetstack.io

stable=www/releases.rancher.com/server-charts/stable
# from_2_12 VERSION: gives the chart the values that came with Rancher 2.12 and later.
from_2_12() {
	sed -i '/^rancherImage:/d; s/^auditLog:/&\n  enabled: false/' "$WORK/rancher/values.yaml"
	echo 'image: {repository: rancher/rancher, tag: ""}' >>"$WORK/rancher/values.yaml"
	case $1 in 2.12.* | 2.13.*) return ;; esac
	sed -i 's/\(includeDefaultExtraAnnotations:\) true/\1 false/' "$WORK/rancher/values.yaml"
	echo 'networkExposure: {type: ingress}' >>"$WORK/rancher/values.yaml"
}

# rancher VERSION CEILING: packages the chart for Kubernetes versions below the ceiling.
rancher() {
	cp -r "$SOURCE/rancher" "$WORK"
	echo "kubeVersion: < $2.0-0" >>"$WORK/rancher/Chart.yaml"
	case $1 in 2.1[2-9].*) from_2_12 "$1" ;; esac
	helm package "$WORK/rancher" --version "$1" --app-version "v$1" --destination $stable
}
rancher 2.9.3 1.31
rancher 2.10.2 1.32
rancher 2.10.3 1.32
rancher 2.11.2 1.33
rancher 2.11.3 1.33
rancher 2.12.3 1.34
rancher 2.13.3 1.35
rancher 2.14.3 1.36
rancher 2.15.2 1.37
rancher 2.15.3 1.37
helm repo index $stable

# backup VERSION RANCHER: packages the operator's two charts for a range of Rancher's versions.
backup() {
	for chart in rancher-backup-crd rancher-backup; do
		cp -r "$SOURCE/$chart" "$WORK"
		sed -i "s/>= 2.11.0-0 < 2.12.0-0/$2/" "$WORK/$chart/Chart.yaml"
		helm package "$WORK/$chart" --version "$1" --app-version "${1#*+up}" --destination www/charts.rancher.io/assets
	done
}
backup 106.0.2+up7.0.1 '>= 2.11.0-0 < 2.12.0-0'
backup 106.0.4+up7.0.3 '>= 2.11.0-0 < 2.12.0-0'
backup 107.0.0+up8.0.0 '>= 2.12.0-0 < 2.13.0-0'
helm repo index www/charts.rancher.io
