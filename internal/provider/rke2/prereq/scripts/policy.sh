# shellcheck shell=sh disable=SC2154
# The repository stays for the policy's updates. The job runs the stage for its package manager.
key_file=/etc/pki/rpm-gpg/bootstrap-rancher.asc
repository_head="[bootstrap-rke2-selinux]
name=SELinux policy of RKE2
baseurl=$repository
enabled=1
gpgcheck=1
gpgkey=file://$key_file"

# The repository's other packages would get in the way of RKE2's tarball.
add_policy_repository_dnf() {
	write $key_file 644 "$signing_key"
	write /etc/yum.repos.d/bootstrap-rke2-selinux.repo 644 "$repository_head
includepkgs=rke2-selinux
skip_if_unavailable=1
"
}

# zypper trusts the keys that rpm has. It has no setting to skip a repository, so one that cannot be read does not stay.
add_policy_repository_zypper() {
	write $key_file 644 "$signing_key"
	manage rpm --import $key_file
	# The policy's package saves the old labels there before it installs, and SUSE does not have the folder.
	mkdir -p /var/lib/rpm-state
	repository_file=/etc/zypp/repos.d/bootstrap-rke2-selinux.repo
	write $repository_file 644 "$repository_head
type=rpm-md
autorefresh=0
repo_gpgcheck=1
pkg_gpgcheck=1
"
	if ! run_zypper refresh bootstrap-rke2-selinux; then
		rm $repository_file
		exit 1
	fi
}
