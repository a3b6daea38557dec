# Packs the directory "tree" as it is. Uncompressed, it installs fastest.
%define _binary_payload w.ufdio
%define _build_id_links none
%define __os_install_post %{nil}

Name: %{rpm_name}
Version: %{rpm_version}
Summary: Stand-in for %{rpm_name}
License: Apache-2.0
AutoReqProv: no
%if "%{rpm_name}" == "containerd.io"
Release: 3.1.el9
Provides: containerd runc
%else
Release: 1.el9
%endif
%if "%{rpm_name}" == "docker-ce-cli"
Epoch: 1
%endif
%if "%{rpm_name}" == "docker-ce"
Epoch: 3
Requires: containerd.io >= 1.6.24, docker-ce-cli
%endif

%description
%{summary}

%install
cp -a %{tree}/. %{buildroot}
(cd %{tree} && find . -type f | cut -c2-) >%{_builddir}/list

# Like Docker's rpms, and unlike its debs, these neither enable nor start a service.
%post
[ %{name} != docker-ce ] || groupadd --system --force docker
systemctl daemon-reload

%files -f %{_builddir}/list
