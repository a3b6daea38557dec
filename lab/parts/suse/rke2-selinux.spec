# It loads no policy. Like Rancher's, it needs container-selinux and /var/lib/rpm-state, and makes the folders that it would label.
Name: rke2-selinux
Version: 0.23
Release: 1.slemicro
Summary: Stand-in for RKE2's SELinux policy
License: Apache-2.0
BuildArch: noarch
Requires(post): container-selinux

%description
%{summary}

%pre
touch /var/lib/rpm-state/file_contexts.pre

%post
mkdir -p /etc/cni /opt/cni /var/lib/cni /var/lib/kubelet/pods /var/lib/rancher/rke2
cd /var/lib/rancher/rke2
mkdir -p data server/db/snapshots agent/logs agent/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots

%files
