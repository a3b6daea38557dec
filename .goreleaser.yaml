# `make dist` runs this. It passes VERSION, and -trimpath in GOFLAGS.
version: 2
project_name: bootstrap

# Every build is a snapshot, which needs no remote and no tag, and publishes nothing.
snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'

before:
  hooks: [scripts/share.sh]

builds:
  - main: ./cmd/bootstrap
    env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    ldflags: ['-s -w -X github.com/bootstrap-k8s/bootstrap/internal/cli.version={{ .Env.VERSION }}']

archives:
  - formats: [tar.gz]
    format_overrides: [{goos: windows, formats: [zip]}]
    files:
      - LICENSE
      - README.md
      - docs
      - examples
      - {src: bin/share/completions/*, dst: completions}
      - {src: bin/share/bootstrap.1, strip_parent: true}

nfpms:
  - formats: [deb]
    maintainer: The bootstrap authors
    homepage: https://github.com/bootstrap-k8s/bootstrap
    description: Take fresh machines to a working Kubernetes and Rancher, over SSH
    license: Apache-2.0
    section: admin
    recommends: [ca-certificates]
    contents:
      - {src: LICENSE, dst: /usr/share/doc/bootstrap/copyright, file_info: {mode: 0644}}
      - {src: bin/share/bootstrap.1.gz, dst: /usr/share/man/man1/bootstrap.1.gz, file_info: {mode: 0644}}
      - {src: bin/share/completions/bootstrap.bash, dst: /usr/share/bash-completion/completions/bootstrap, file_info: {mode: 0644}}
      - {src: bin/share/completions/bootstrap.zsh, dst: /usr/share/zsh/vendor-completions/_bootstrap, file_info: {mode: 0644}}
      - {src: bin/share/completions/bootstrap.fish, dst: /usr/share/fish/vendor_completions.d/bootstrap.fish, file_info: {mode: 0644}}

checksum:
  name_template: checksums.txt

release:
  disable: true

changelog:
  disable: true
