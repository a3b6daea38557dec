# What a SUSE machine has in its package database, or can get from its own repository.
%define __os_install_post %{nil}

Name: openSUSE-release
Version: 15.6
Release: 1
Summary: Stands for the base system
License: BSD
BuildArch: noarch
AutoReqProv: no
Provides: /bin/sh, ca-certificates, curl, tar, gzip

%description
%{summary}

%package -n iptables
Summary: The names under which the machine's own xtables-nft-multi is iptables
AutoReqProv: no

%description -n iptables
%{summary}

%package -n apparmor-parser
Summary: Stands for the parser, and loads no profile
AutoReqProv: no

%description -n apparmor-parser
%{summary}

%package -n container-selinux
Summary: Stands for the policy that RKE2's builds on
AutoReqProv: no

%description -n container-selinux
%{summary}

%install
mkdir -p %{buildroot}/usr/sbin
for name in iptables ip6tables; do
	for suffix in '' -save -restore; do ln -s xtables-nft-multi %{buildroot}/usr/sbin/$name$suffix; done
done
ln -s ../bin/false %{buildroot}/usr/sbin/apparmor_parser

%files

%files -n iptables
/usr/sbin/ip*

%files -n apparmor-parser
/usr/sbin/apparmor_parser

%files -n container-selinux
