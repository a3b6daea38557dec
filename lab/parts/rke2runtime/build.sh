#!/bin/sh
# The images that the stand-in for rke2 unpacks, and kubectl for its releases. The lab's two versions
# of Kubernetes play those releases. bin/ is what RKE2 gives a node; pods/ is what it runs as static pods.
set -eu
unpacked=$WORK/debian
for deb in "$DEBIAN"/debs/images/conntrack_*.deb "$DEBIAN"/debs/docker/containerd_*.deb "$DEBIAN"/debs/docker/runc_*.deb; do
	dpkg-deb --extract "$deb" "$unpacked"
done

publish() { sh "$SOURCE/../publish-image.sh" "$WORK/root" "$@" && rm -r "$WORK/root"; }

# stamp PROGRAM VERSION TARGET: copies one of $programs so that it reports VERSION.
stamp() { perl "$SOURCE/set-version.pl" "$built" "$2" <"$programs/$1" | install -D /dev/stdin "$3"; }

# release VERSION DIRECTORY: publishes a release whose programs are those in DIRECTORY.
release() {
	version=$1 programs=$2 minor=${1%.*}
	built=$("$programs/kubelet" --version | cut -d ' ' -f 2)

	for program in kube-apiserver kube-controller-manager kube-scheduler; do stamp $program "$version+rke2r1" "$WORK/root/pods/$program"; done
	publish "rancher/hardened-kubernetes:$minor"

	for program in bin/kubelet bin/kubectl pods/kube-proxy; do stamp "${program#*/}" "$version+rke2r1" "$WORK/root/$program"; done
	[ "$("$WORK/root/bin/kubelet" --version)" = "Kubernetes $version+rke2r1" ]
	for program in bin/containerd bin/containerd-shim-runc-v2 bin/ctr sbin/runc sbin/conntrack; do ln "$unpacked/usr/$program" "$WORK/root/bin/"; done
	publish "rancher/rke2-runtime:$minor"

	kubectl=www/dl.k8s.io/release/$version/bin/linux/$ARCH/kubectl
	stamp kubectl "$version" "$kubectl"
	sha256sum <"$kubectl" | head -c 64 >"$kubectl.sha256"
}

install -D -t "$WORK/root/pods" "$ETCD"/3.6/*
publish rancher/hardened-etcd
release v1.32.13 "$KUBERNETES/bin"
release v1.35.7 "$KUBERNETES/previous"
release v1.36.6 "$KUBERNETES/bin"
