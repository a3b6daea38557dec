version: "2"

run:
  build-tags: [slow, faults]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/bootstrap-k8s/bootstrap]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, noctx, revive, unconvert]
  settings:
    # The layers of docs/contributing/architecture.md. Each rule lists what a layer may not import.
    depguard:
      rules:
        commands:
          files: ["**/internal/**", "!**/internal/{cli,run,lifecycle,playbook,cluster}/**", "!$test"]
          deny:
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/run
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/report
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/lifecycle
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/playbook
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/cluster
        providers:
          files: ["**/internal/{cli,run,lifecycle,playbook,cluster}/**", "!$test"]
          deny: # they come from the registry
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/rke
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/provider/rke2
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/provider/existing
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/provider/cloud/
        steps:
          files: ["**/internal/**", "!**/internal/{cli,run,lifecycle,playbook,cluster,provider,rke}/**", "!$test"]
          deny:
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/provider
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/rke
        foundations:
          files: ["**/internal/{ssh,kube,helm,certs,download,bundle,backup,access,bucket,history,state,config,step,base}/**", "!$test"]
          deny:
            - pkg: github.com/bootstrap-k8s/bootstrap/internal/steps
        libraries: # each has one package that wraps it
          files: ["**/internal/**", "!**/internal/{rke,helm,ssh,bucket,provider/cloud/*}/**", "!**/backup/sshkey.go", "!**/lab/**", "!$test"]
          deny: [{pkg: github.com/rancher/rke}, {pkg: helm.sh/helm}, {pkg: golang.org/x/crypto/ssh}, {pkg: github.com/aws},
            {pkg: github.com/Azure}, {pkg: github.com/digitalocean}, {pkg: github.com/linode}, {pkg: github.com/scaleway},
            {pkg: github.com/oracle}, {pkg: google.golang.org/api}]
        lab: # the product knows nothing of it
          files: ["**/internal/**", "**/cmd/bootstrap/**", "!**/lab/**", "!**/*test/**", "!$test"]
          deny: [{pkg: github.com/bootstrap-k8s/bootstrap/lab}]
