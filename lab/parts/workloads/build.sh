#!/bin/sh
# The images of the pods, from the module lab/workloads. They share two layers, which a node unpacks once.
set -eu
go build -C "$SOURCE/../../workloads" -ldflags '-s -w' -o "$WORK/bin/" ./cmd/standin
publish() { sh "$SOURCE/../publish-image.sh" "$root" "$@"; }

root=$WORK/standin
cp -a "$IMAGES/network" "$root"
install "$WORK/bin/standin" "$root/workload"
# The commands that RKE's manifests and the charts name. Hooks and exec probes have nothing to do.
install -D "$SOURCE/install-cni" "$root/opt/cni/bin/install"
ln -s /workload "$root/cluster-proportional-autoscaler"
ln -s /workload "$root/usr/local/bin/kubectl"
for command in bin/calico-node bin/check-status wait-shutdown; do echo '#!/bin/sh' | install /dev/stdin "$root/$command"; done
publish rancher/calico-cni rancher/mirrored-calico-node rancher/mirrored-calico-kube-controllers \
	rancher/mirrored-cluster-proportional-autoscaler rancher/mirrored-metrics-server \
	rancher/nginx-ingress-controller rancher/mirrored-ingress-nginx-kube-webhook-certgen rancher/rancher rancher/rancher-agent \
	rancher/rancher-webhook rancher/hardened-calico rancher/backup-restore-operator rancher/kuberlr-kubectl

root=$WORK/cert-manager
install -D "$CERTMANAGER/bin/cert-manager" "$root/workload"
publish jetstack/cert-manager-controller jetstack/cert-manager-webhook jetstack/cert-manager-cainjector jetstack/cert-manager-acmesolver
