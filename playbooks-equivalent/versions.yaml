# The version catalogue: what is installed by default, from where, and which versions fit each other.
# A default is for a new cluster. One that exists keeps its versions. docs/versions.md has the rules.

# The day up to which releases, ends of life and advisories have been entered.
as_of: "2026-11-26"

# Stands in for the version of a cluster that no engine builds, where that is not known.
default_kubernetes: v1.32.6

# The programs put on every node. kubectl follows the version of Kubernetes.
tools:
  kubectl:
    url: https://dl.k8s.io/release/{version}/bin/linux/{arch}/kubectl
    checksum_url: https://dl.k8s.io/release/{version}/bin/linux/{arch}/kubectl.sha256
  helm:
    version: v3.19.0
    url: https://get.helm.sh/helm-{version}-linux-{arch}.tar.gz
    checksum_url: https://get.helm.sh/helm-{version}-linux-{arch}.tar.gz.sha256sum

# The programs that the servers of a cluster with `backups` get too.
backup_tools:
  age:
    version: v1.3.1
    url: https://github.com/FiloSottile/age/releases/download/{version}/age-{version}-linux-{arch}.tar.gz
    packaging:
      member: age/age
      sha256: # age publishes no checksum file
        amd64: bdc69c09cbdd6cf8b1f333d372a1f58247b3a33146406333e30c0f26e8f51377
        arm64: c6878a324421b69e3e20b00ba17c04bc5c6dab0030cfe55bf8f68fa8d9e9093a
  s5cmd:
    version: v2.3.0
    url: https://github.com/peak/s5cmd/releases/download/{version}/s5cmd_{number}_Linux-{arch}.tar.gz
    checksum_url: https://github.com/peak/s5cmd/releases/download/{version}/s5cmd_checksums.txt
    packaging: {member: s5cmd, amd64: 64bit}

# A chart's lines are listed newest first. A line covers the patches of one minor version, starting at `from`.
# `pick` is its newest patch that needs no subscription. The default is the pick of the first line that fits the cluster.
rancher:
  name: rancher
  repository: https://releases.rancher.com/server-charts/stable
  lines: # the chart itself enforces the newest Kubernetes; the oldest is the one that Rancher supports
    - {from: 2.15.0, pick: 2.15.3, kubernetes: {oldest: "1.34", newest: "1.36"}}
    - {from: 2.14.0, pick: 2.14.3, kubernetes: {oldest: "1.33", newest: "1.35"}}
    - {from: 2.13.0, pick: 2.13.3, kubernetes: {oldest: "1.32", newest: "1.34"}}
    - {from: 2.12.0, pick: 2.12.3, kubernetes: {oldest: "1.31", newest: "1.33"}}
    - {from: 2.11.0, pick: 2.11.3, kubernetes: {oldest: "1.30", newest: "1.32"}}
    - {from: 2.10.0, pick: 2.10.3, kubernetes: {oldest: "1.28", newest: "1.31"}}
    - {from: 2.9.0, pick: 2.9.3, kubernetes: {oldest: "1.27", newest: "1.30"}}
    - {from: 2.8.3, pick: 2.8.5, kubernetes: {oldest: "1.25", newest: "1.28"}}
    - {from: 2.8.0, pick: 2.8.2, kubernetes: {oldest: "1.25", newest: "1.27"}}
    - {from: 2.7.5, pick: 2.7.5, kubernetes: {oldest: "1.23", newest: "1.26"}}

cert_manager:
  name: cert-manager
  repository: https://charts.jetstack.io
  lines:
    - {from: v1.21.0, pick: v1.21.3, kubernetes: {oldest: "1.33", newest: "1.36"}}
    - {from: v1.20.0, pick: v1.20.3, kubernetes: {oldest: "1.32", newest: "1.35"}}
    - {from: v1.19.0, pick: v1.19.6, kubernetes: {oldest: "1.31", newest: "1.35"}}
    - {from: v1.18.0, pick: v1.18.6, kubernetes: {oldest: "1.29", newest: "1.33"}}
    - {from: v1.17.0, pick: v1.17.4, kubernetes: {oldest: "1.29", newest: "1.33"}}
    - {from: v1.16.0, pick: v1.16.5, kubernetes: {oldest: "1.25", newest: "1.32"}}
    - {from: v1.15.0, pick: v1.15.5, kubernetes: {oldest: "1.25", newest: "1.32"}}
    - {from: v1.14.0, pick: v1.14.7, kubernetes: {oldest: "1.24", newest: "1.31"}}
    - {from: v1.13.0, pick: v1.13.6, kubernetes: {oldest: "1.21", newest: "1.27"}}

# The last day of support. A minor version that is older than one that has ended has ended too.
# Rancher's dates are those of paid support. A line of cert-manager ends when the second-next appears.
end_of_life:
  ingress_nginx: "2026-03-31"
  kubernetes: {"1.36": "2027-06-28", "1.35": "2027-02-28", "1.34": "2026-10-27"}
  rancher: {"2.15": "2028-02-27", "2.14": "2027-10-10", "2.13": "2027-06-17", "2.12": "2027-02-28", "2.11": "2026-10-24"}
  cert_manager: {"1.19": "2026-07-08"}

# Worst first, from https://github.com/rancher/rancher/security/advisories. Each touches the minor versions that have
# a fix, up to that fix. The fixes below 2.15 need a subscription.
advisories:
  rancher:
    - {id: CVE-2026-88804, cvss: "9.6", fixed_in: [2.15.2, 2.14.6, 2.13.10, 2.12.14, 2.11.18]}
    # In Fleet. These are the releases of Rancher that came out with its fixes.
    - {id: CVE-2026-94290, cvss: "9.1", fixed_in: [2.15.3, 2.14.7, 2.13.11, 2.12.15]}
    - {id: CVE-2026-88811, cvss: "9.1", fixed_in: [2.15.3, 2.14.7, 2.13.11, 2.12.15, 2.11.19]}
    # In Fleet too. That of Rancher 2.11 has no fix. For 2.14, the CVE record names Fleet 0.15.17, so 2.14.7 may not be enough.
    - {id: CVE-2026-104615, cvss: "7.9", fixed_in: [2.15.3, 2.14.7, 2.13.11, 2.12.15]}
    - {id: CVE-2026-88809, cvss: "7.6", fixed_in: [2.15.3, 2.14.7, 2.13.11, 2.12.15, 2.11.19]}
    # Only with the audit log, which bootstrap turns on.
    - {id: CVE-2026-59675, cvss: "7.5", fixed_in: [2.14.4, 2.13.8, 2.12.12]}
    - {id: CVE-2026-104623, cvss: "6.3", fixed_in: [2.15.3, 2.14.7, 2.13.11, 2.12.15, 2.11.19]}

# Each engine reads the part under its name.
engines:
  rke:
    default: v1.32.6
    tool:
      version: v1.8.6
      url: https://github.com/rancher/rke/releases/download/{version}/rke_linux-{arch}
      checksum_url: https://github.com/rancher/rke/releases/download/{version}/sha256sum.txt
    docker_repository: https://download.docker.com/linux
    # last_charts has the last minor version of a chart that runs on it.
    end_of_life: {title: RKE 1, date: "2025-07-31", last_charts: {rancher: "2.11"}, successor: rke2}

    # The Kubernetes that ranchhand's rke_version stands for: the default in that release's data/data.json.
    # The default of v1.8.6 needs a subscription, so it gets the patch before.
    tool_releases: {
      v1.8.6: v1.32.6-rancher1-1, v1.5.14: v1.28.14-rancher1-1, v1.5.13: v1.28.13-rancher1-1,
      v1.5.12: v1.28.12-rancher1-1, v1.5.11: v1.28.11-rancher1-1, v1.5.10: v1.28.10-rancher1-1,
      v1.5.9: v1.28.9-rancher1-1, v1.5.8: v1.28.8-rancher1-1, v1.5.7: v1.28.7-rancher1-1, v1.5.6: v1.27.11-rancher1-1,
      v1.5.5: v1.27.10-rancher1-1, v1.5.3: v1.27.8-rancher2-2, v1.5.2: v1.27.8-rancher2-1, v1.5.1: v1.27.8-rancher2-1,
      v1.5.0: v1.27.6-rancher1-1, v1.4.22: v1.27.16-rancher1-1, v1.4.21: v1.27.16-rancher1-1,
      v1.4.20: v1.27.15-rancher1-1, v1.4.19: v1.27.14-rancher1-1, v1.4.18: v1.27.13-rancher1-1,
      v1.4.17: v1.27.12-rancher1-1, v1.4.16: v1.27.11-rancher1-1, v1.4.15: v1.27.10-rancher1-1,
      v1.4.14: v1.26.13-rancher1-1, v1.4.13: v1.26.11-rancher2-2, v1.4.12: v1.26.11-rancher2-1,
      v1.4.11: v1.26.9-rancher1-1, v1.4.10: v1.26.8-rancher1-1, v1.4.9: v1.26.8-rancher1-1, v1.4.8: v1.26.7-rancher1-1,
      v1.4.7: v1.26.6-rancher1-1, v1.4.6: v1.26.4-rancher2-1, v1.4.5: v1.25.9-rancher2-1, v1.4.4: v1.25.6-rancher4-1,
      v1.4.3: v1.24.10-rancher4-1, v1.4.2: v1.24.9-rancher1-1, v1.4.1: v1.24.8-rancher1-1, v1.4.0: v1.24.6-rancher1-1,
      v1.3.24: v1.24.17-rancher1-1, v1.3.23: v1.24.16-rancher1-1, v1.3.22: v1.24.15-rancher1-1,
      v1.3.21: v1.24.13-rancher2-2, v1.3.20: v1.24.13-rancher2-1, v1.3.19: v1.24.10-rancher4-1,
      v1.3.18: v1.24.9-rancher1-1, v1.3.17: v1.24.8-rancher1-1, v1.3.16: v1.24.6-rancher1-1,
      v1.3.15: v1.24.4-rancher1-1, v1.3.14: v1.24.4-rancher1-1, v1.3.13: v1.24.2-rancher1-1,
      v1.3.12: v1.23.7-rancher1-1, v1.3.11: v1.23.6-rancher1-1, v1.3.10: v1.22.9-rancher1-1,
      v1.3.9: v1.22.7-rancher1-2, v1.3.8: v1.22.7-rancher1-1, v1.3.7: v1.22.6-rancher1-1, v1.3.6: v1.21.8-rancher2-1,
      v1.3.5: v1.21.8-rancher1-1, v1.3.4: v1.21.8-rancher1-1, v1.3.3: v1.21.7-rancher1-1, v1.3.2: v1.21.6-rancher1-1,
      v1.3.1: v1.21.5-rancher1-1, v1.3.0: v1.21.4-rancher1-1}

    # The rest restates data/data.json of the RKE that is linked in. A test compares the two.
    # Newest first. The images of the `subscription` versions cannot be pulled without a paid subscription.
    kubernetes:
      - minor: "1.32"
        docker: &docker-for-1-32 [
          "1.13", "17.03", "17.06", "17.09", "18.06", "18.09", "19.03", "20.10", "23.0", "24.0", "25.0", "26.0",
          "26.1", "27.0", "27.1", "27.2", "27.3", "27.4", "27.5", "28.0", "28.1"]
        subscription: [v1.32.7-rancher1-1]
        public: [v1.32.6-rancher1-1, v1.32.5-rancher1-1, v1.32.4-rancher1-1, v1.32.3-rancher1-1, v1.32.2-rancher1-1]
      - minor: "1.31"
        docker: *docker-for-1-32
        subscription: [v1.31.11-rancher1-1]
        public: [
          v1.31.10-rancher1-1, v1.31.9-rancher1-1, v1.31.8-rancher1-1, v1.31.7-rancher1-1, v1.31.6-rancher1-1,
          v1.31.5-rancher1-1, v1.31.4-rancher1-1, v1.31.3-rancher1-1, v1.31.2-rancher2-1]
      - minor: "1.30"
        docker: *docker-for-1-32
        public: [
          v1.30.14-rancher1-1, v1.30.13-rancher1-1, v1.30.12-rancher1-1, v1.30.11-rancher1-1, v1.30.10-rancher1-1,
          v1.30.9-rancher1-1, v1.30.8-rancher1-1, v1.30.7-rancher1-1, v1.30.6-rancher1-1, v1.30.5-rancher1-1,
          v1.30.4-rancher1-1, v1.30.3-rancher1-1, v1.30.2-rancher1-1]
      - minor: "1.29"
        docker: &docker-for-1-29 [
          "1.13", "17.03", "17.06", "17.09", "18.06", "18.09", "19.03", "20.10", "23.0", "24.0", "25.0", "26.0",
          "26.1", "27.0", "27.1", "27.2", "27.3", "27.4", "27.5"]
        public: [
          v1.29.15-rancher1-1, v1.29.14-rancher1-1, v1.29.13-rancher1-1, v1.29.12-rancher1-1, v1.29.11-rancher1-1,
          v1.29.10-rancher1-1, v1.29.9-rancher1-1, v1.29.8-rancher1-1, v1.29.7-rancher1-1, v1.29.6-rancher1-1]
      - minor: "1.28"
        docker: *docker-for-1-29
        public: [
          v1.28.15-rancher1-1, v1.28.14-rancher1-1, v1.28.13-rancher1-1, v1.28.12-rancher1-1, v1.28.11-rancher1-1,
          v1.28.10-rancher1-1, v1.28.9-rancher1-1, v1.28.8-rancher1-1, v1.28.7-rancher1-1]
      - minor: "1.27"
        docker: [
          "1.13", "17.03", "17.06", "17.09", "18.06", "18.09", "19.03", "20.10", "23.0", "24.0", "25.0", "26.0",
          "26.1", "27.0", "27.1", "27.2", "27.3", "27.4"]
        public: [
          v1.27.16-rancher1-1, v1.27.15-rancher1-1, v1.27.14-rancher1-1, v1.27.13-rancher1-1, v1.27.12-rancher1-1,
          v1.27.11-rancher1-1, v1.27.10-rancher1-2, v1.27.10-rancher1-1, v1.27.8-rancher2-2, v1.27.8-rancher2-1,
          v1.27.6-rancher1-1]
      - minor: "1.26"
        docker: &docker-for-1-26 [
          "1.13", "17.03", "17.06", "17.09", "18.06", "18.09", "19.03", "20.10", "23.0", "24.0", "25.0"]
        public: [
          v1.26.15-rancher1-1, v1.26.14-rancher1-1, v1.26.13-rancher1-2, v1.26.13-rancher1-1, v1.26.11-rancher2-2,
          v1.26.11-rancher2-1, v1.26.9-rancher1-1, v1.26.8-rancher1-1, v1.26.7-rancher1-1, v1.26.6-rancher1-1,
          v1.26.4-rancher2-1]
      - minor: "1.25"
        docker: *docker-for-1-26
        public: [
          v1.25.16-rancher2-3, v1.25.16-rancher2-2, v1.25.16-rancher2-1, v1.25.14-rancher1-1, v1.25.13-rancher1-1,
          v1.25.12-rancher1-1, v1.25.11-rancher1-1, v1.25.9-rancher2-2, v1.25.9-rancher2-1, v1.25.6-rancher4-1,
          v1.25.6-rancher2-1]
      - minor: "1.24"
        docker: &docker-for-1-24 [
          "1.13", "17.03", "17.06", "17.09", "18.06", "18.09", "19.03", "20.10", "23.0", "24.0"]
        public: [
          v1.24.17-rancher1-1, v1.24.16-rancher1-1, v1.24.15-rancher1-1, v1.24.13-rancher2-2, v1.24.13-rancher2-1,
          v1.24.10-rancher4-1, v1.24.10-rancher2-1, v1.24.9-rancher1-1, v1.24.8-rancher1-1, v1.24.6-rancher1-1,
          v1.24.4-rancher1-1, v1.24.2-rancher1-1]
      - minor: "1.23"
        docker: *docker-for-1-24
        public: [
          v1.23.16-rancher2-3, v1.23.16-rancher2-2, v1.23.16-rancher2-1, v1.23.15-rancher1-1, v1.23.14-rancher1-1,
          v1.23.12-rancher1-1, v1.23.10-rancher1-1, v1.23.8-rancher1-1, v1.23.7-rancher1-1, v1.23.6-rancher1-1,
          v1.23.4-rancher1-2, v1.23.4-rancher1-1]
      - minor: "1.22"
        docker: &docker-for-1-22 [
          "1.13", "17.03", "17.06", "17.09", "18.06", "18.09", "19.03", "20.10"]
        public: [
          v1.22.17-rancher1-2, v1.22.17-rancher1-1, v1.22.16-rancher1-1, v1.22.15-rancher1-1, v1.22.13-rancher1-1,
          v1.22.11-rancher1-1, v1.22.10-rancher1-1, v1.22.9-rancher1-1, v1.22.7-rancher1-2, v1.22.7-rancher1-1,
          v1.22.6-rancher1-1, v1.22.5-rancher2-1, v1.22.5-rancher1-1, v1.22.4-rancher1-1]
      - minor: "1.21"
        docker: *docker-for-1-22
        public: [
          v1.21.14-rancher1-1, v1.21.13-rancher1-1, v1.21.12-rancher1-1, v1.21.10-rancher1-1, v1.21.9-rancher1-2,
          v1.21.9-rancher1-1, v1.21.8-rancher2-1, v1.21.8-rancher1-1, v1.21.7-rancher1-1, v1.21.6-rancher1-2,
          v1.21.6-rancher1-1, v1.21.5-rancher1-1, v1.21.4-rancher1-1]
      - minor: "1.20"
        docker: *docker-for-1-22
        public: [
          v1.20.15-rancher2-2, v1.20.15-rancher2-1, v1.20.15-rancher1-4, v1.20.15-rancher1-3, v1.20.15-rancher1-2,
          v1.20.15-rancher1-1, v1.20.14-rancher2-1, v1.20.14-rancher1-1, v1.20.13-rancher1-1, v1.20.12-rancher1-2,
          v1.20.12-rancher1-1, v1.20.11-rancher1-2, v1.20.11-rancher1-1, v1.20.10-rancher1-2, v1.20.10-rancher1-1,
          v1.20.9-rancher1-1, v1.20.8-rancher1-1, v1.20.6-rancher1-1, v1.20.5-rancher1-1, v1.20.4-rancher1-1]
      - minor: "1.19"
        docker: *docker-for-1-22
        public: [
          v1.19.16-rancher2-1, v1.19.16-rancher1-6, v1.19.16-rancher1-5, v1.19.16-rancher1-4, v1.19.16-rancher1-3,
          v1.19.16-rancher1-2, v1.19.16-rancher1-1, v1.19.15-rancher1-2, v1.19.15-rancher1-1, v1.19.14-rancher1-2,
          v1.19.14-rancher1-1, v1.19.13-rancher1-1, v1.19.12-rancher1-1, v1.19.10-rancher1-1, v1.19.9-rancher1-1,
          v1.19.8-rancher1-1, v1.19.7-rancher1-1, v1.19.6-rancher1-1, v1.19.4-rancher1-1, v1.19.3-rancher1-2,
          v1.19.3-rancher1-1, v1.19.2-rancher1-1]
      - minor: "1.18"
        docker: *docker-for-1-22
        public: [
          v1.18.20-rancher1-3, v1.18.20-rancher1-2, v1.18.20-rancher1-1, v1.18.18-rancher1-2, v1.18.18-rancher1-1,
          v1.18.17-rancher1-3, v1.18.17-rancher1-2, v1.18.17-rancher1-1, v1.18.16-rancher1-3, v1.18.16-rancher1-2,
          v1.18.16-rancher1-1, v1.18.15-rancher1-3, v1.18.15-rancher1-2, v1.18.15-rancher1-1, v1.18.14-rancher1-3,
          v1.18.14-rancher1-2, v1.18.14-rancher1-1, v1.18.12-rancher1-1, v1.18.10-rancher1-2, v1.18.10-rancher1-1,
          v1.18.9-rancher1-1, v1.18.8-rancher1-1, v1.18.6-rancher1-2, v1.18.6-rancher1-1, v1.18.3-rancher2-2,
          v1.18.3-rancher2-1]
      - minor: "1.17"
        docker: *docker-for-1-22
        public: [
          v1.17.17-rancher2-4, v1.17.17-rancher2-3, v1.17.17-rancher2-2, v1.17.17-rancher2-1, v1.17.17-rancher1-3,
          v1.17.17-rancher1-2, v1.17.17-rancher1-1, v1.17.16-rancher1-3, v1.17.16-rancher1-2, v1.17.16-rancher1-1,
          v1.17.14-rancher1-1, v1.17.13-rancher1-2, v1.17.13-rancher1-1, v1.17.12-rancher1-1, v1.17.11-rancher1-1,
          v1.17.9-rancher1-2, v1.17.9-rancher1-1, v1.17.6-rancher2-2, v1.17.6-rancher2-1, v1.17.5-rancher1-1,
          v1.17.4-rancher1-2, v1.17.4-rancher1-1, v1.17.3-rancher1-1, v1.17.2-rancher1-2, v1.17.2-rancher1-1,
          v1.17.0-rancher1-2, v1.17.0-rancher1-1]
      - minor: "1.16"
        docker: *docker-for-1-22
        public: [
          v1.16.15-rancher1-4, v1.16.15-rancher1-3, v1.16.15-rancher1-2, v1.16.15-rancher1-1, v1.16.14-rancher1-1,
          v1.16.13-rancher1-2, v1.16.13-rancher1-1, v1.16.10-rancher2-2, v1.16.10-rancher2-1, v1.16.9-rancher1-1,
          v1.16.8-rancher1-2, v1.16.8-rancher1-1, v1.16.7-rancher1-1, v1.16.6-rancher1-2, v1.16.6-rancher1-1,
          v1.16.4-rancher1-1, v1.16.3-rancher1-1, v1.16.2-rancher2-1, v1.16.2-rancher1-1, v1.16.1-rancher1-1]
      - minor: "1.15"
        docker: *docker-for-1-22
        public: [
          v1.15.12-rancher2-8, v1.15.12-rancher2-7, v1.15.12-rancher2-6, v1.15.12-rancher2-5, v1.15.12-rancher2-4,
          v1.15.12-rancher2-3, v1.15.12-rancher2-2, v1.15.12-rancher1-1, v1.15.11-rancher1-3, v1.15.11-rancher1-2,
          v1.15.11-rancher1-1, v1.15.11-rancher1-0, v1.15.10-rancher1-1, v1.15.9-rancher1-1, v1.15.7-rancher1-1,
          v1.15.6-rancher1-2, v1.15.5-rancher2-2, v1.15.5-rancher1-2, v1.15.5-rancher1-1, v1.15.4-rancher1-2,
          v1.15.4-rancher1-1, v1.15.3-rancher1-1, v1.15.2-rancher1-1, v1.15.0-rancher1-1]
      - minor: "1.14"
        docker: *docker-for-1-22
        public: [
          v1.14.10-rancher1-1, v1.14.10-rancher1-0, v1.14.9-rancher1-2, v1.14.9-rancher1-1, v1.14.8-rancher2-1,
          v1.14.8-rancher1-1, v1.14.7-rancher1-1, v1.14.6-rancher1-1, v1.14.5-rancher1-1, v1.14.3-rancher1-1,
          v1.14.1-rancher1-2, v1.14.1-rancher1-1]
      - minor: "1.13"
        docker: &docker-for-1-13 [
          "1.11", "1.12", "1.13", "17.03", "17.06", "17.09", "18.06", "18.09", "19.03", "20.10"]
        public: [
          v1.13.12-rancher2-1, v1.13.12-rancher1-1, v1.13.11-rancher1-1, v1.13.10-rancher1-2, v1.13.10-rancher1-1,
          v1.13.9-rancher1-2, v1.13.9-rancher1-1, v1.13.7-rancher1-1, v1.13.5-rancher1-3, v1.13.5-rancher1-2,
          v1.13.5-rancher1-1, v1.13.4-rancher1-2, v1.13.4-rancher1-1, v1.13.1-rancher1-2, v1.13.1-rancher1-1]
      - minor: "1.12"
        docker: *docker-for-1-13
        public: [
          v1.12.10-rancher1-2, v1.12.10-rancher1-1, v1.12.9-rancher1-1, v1.12.7-rancher1-4, v1.12.7-rancher1-3,
          v1.12.7-rancher1-2, v1.12.7-rancher1-1, v1.12.6-rancher1-2, v1.12.6-rancher1-1, v1.12.5-rancher1-2,
          v1.12.5-rancher1-1, v1.12.4-rancher1-1, v1.12.3-rancher1-1, v1.12.1-rancher1-1, v1.12.0-rancher1-1]
      - minor: "1.11"
        docker: &docker-for-1-11 [
          "1.11", "1.12", "1.13", "17.03", "18.06", "18.09", "19.03", "20.10"]
        public: [
          v1.11.9-rancher1-3, v1.11.9-rancher1-2, v1.11.9-rancher1-1, v1.11.8-rancher1-1, v1.11.6-rancher1-1,
          v1.11.5-rancher1-1, v1.11.3-rancher1-1, v1.11.2-rancher1-2, v1.11.2-rancher1-1, v1.11.1-rancher1-1]
      - minor: "1.10"
        docker: *docker-for-1-11
        public: [
          v1.10.12-rancher1-1, v1.10.11-rancher1-1, v1.10.5-rancher1-2, v1.10.5-rancher1-1, v1.10.3-rancher2-1,
          v1.10.1-rancher2-1, v1.10.0-rancher1-1]
      - minor: "1.9"
        docker: *docker-for-1-11
        public: [v1.9.7-rancher2-2, v1.9.7-rancher2-1, v1.9.5-rancher1-1]
      - minor: "1.8"
        docker: [
          "1.11", "1.12", "1.13", "17.03"]
        public: [v1.8.11-rancher2-1]

  # A bare version stands for the first release here that it fits.
  # A release that is named in full need not be listed, unless its minor version is older than all of these.
  rke2:
    default: v1.36.6+rke2r1
    tool:
      url: https://github.com/rancher/rke2/releases/download/{version}/rke2.linux-{arch}.tar.gz
      checksum_url: https://github.com/rancher/rke2/releases/download/{version}/sha256sum-{arch}.txt
    channels: https://update.rke2.io/v1-release/channels
    releases: [
      v1.36.6+rke2r1, v1.36.5+rke2r1, v1.36.4+rke2r1, v1.36.3+rke2r1, v1.36.2+rke2r1, v1.36.1+rke2r2, v1.36.0+rke2r1,
      v1.35.10+rke2r1, v1.35.9+rke2r1, v1.35.8+rke2r1, v1.35.7+rke2r1, v1.35.6+rke2r1, v1.35.5+rke2r2, v1.35.4+rke2r1,
      v1.35.3+rke2r3, v1.35.2+rke2r1, v1.35.1+rke2r1, v1.35.0+rke2r3,
      v1.34.13+rke2r1, v1.34.12+rke2r1, v1.34.11+rke2r1, v1.34.10+rke2r1, v1.34.9+rke2r1, v1.34.8+rke2r2, v1.34.7+rke2r1,
      v1.34.6+rke2r3, v1.34.5+rke2r1, v1.34.4+rke2r1, v1.34.3+rke2r3, v1.34.2+rke2r1, v1.34.1+rke2r1,
      v1.33.13+rke2r2, v1.33.12+rke2r2, v1.33.11+rke2r1, v1.33.10+rke2r3, v1.33.9+rke2r1, v1.33.8+rke2r1, v1.33.7+rke2r3,
      v1.33.6+rke2r1,
      v1.32.13+rke2r1, v1.32.12+rke2r1, v1.32.11+rke2r3, v1.32.10+rke2r1]
    # These are published neither on GitHub nor on Docker Hub.
    subscription: [v1.32.13+rke2r2]
    # A member that goes to etcd 3.6 from below 3.5.26 can bring back members that were removed:
    # https://etcd.io/blog/2025/zombie_members_upgrade/. safe_from has each minor version's first release with 3.5.26.
    etcd_3_6: {since: v1.33.11+rke2r1, safe_from: [v1.33.7+rke2r3, v1.32.11+rke2r3]}
