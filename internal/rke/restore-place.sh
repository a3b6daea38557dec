#!/bin/sh
# Gives a wiped node the data that restore.sh has made. The CA goes first, since data without it would look like another cluster's.
set -eu
mkdir -p /etc/kubernetes/ssl /var/lib/etcd
printf '%s' "${ca:?}" >/etc/kubernetes/ssl/kube-ca.tmp
mv /etc/kubernetes/ssl/kube-ca.tmp /etc/kubernetes/ssl/kube-ca.pem
folder=$(dirname "${file:?}")
mv "$folder/restored/member" /var/lib/etcd/member
rm -rf "$folder"
