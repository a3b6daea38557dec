# What a Red Hat machine has in its package database, or can get from its own repository.
%define __os_install_post %{nil}

Name: rocky-release
Version: 9.5
Release: 1.el9
Summary: Stands for the base system
License: BSD
BuildArch: noarch
AutoReqProv: no
Provides: system-release, system-release(releasever) = 9
Provides: /bin/sh, ca-certificates, curl, tar, gzip, iptables, iptables-nft, dnf-plugins-core, dnf-command(config-manager)

%description
%{summary}

%package -n python3-dnf-plugin-versionlock
Summary: The versionlock plugin, which a fresh machine lacks
AutoReqProv: no
Provides: dnf-plugin-versionlock, dnf-command(versionlock)

%description -n python3-dnf-plugin-versionlock
%{summary}

%install
install -D -m 644 -t %{buildroot}/usr/lib/python3/dist-packages/dnf-plugins %{plugin}
mkdir -p %{buildroot}/etc/dnf/plugins
printf '[main]\nenabled = 1\nlocklist = /etc/dnf/plugins/versionlock.list\n' >%{buildroot}/etc/dnf/plugins/versionlock.conf
touch %{buildroot}/etc/dnf/plugins/versionlock.list

%files

%files -n python3-dnf-plugin-versionlock
/usr/lib/python3/dist-packages/dnf-plugins/versionlock.py
%config(noreplace) /etc/dnf/plugins/versionlock.*
