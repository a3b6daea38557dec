# The steps of a cluster, in order. A step starts as soon as its needs are met, and on each node by itself.
#
#   id     the name in plans, in errors and for --until
#   use    a step kind written in Go: the provider's own, or one of internal/playbook/kinds.go
#   on     the providers that the step is for, where machines is every engine and cloud every cloud; all when left out
#   needs  steps that must be done first; one that this cluster has no use for counts as done

- {id: checks, use: checks, on: [machines]}
- {id: prepare, use: prepare, on: [machines], needs: [checks]}
- {id: drill-fence, use: drill-fence, on: [machines], needs: [prepare]} # only for `restore --drill`
- {id: docker, use: docker, on: [rke], needs: [prepare, drill-fence]}
- {id: tools, use: tools, on: [machines], needs: [prepare]}
- {id: certificate, use: certificate, needs: [checks]}

# Every provider ends in a step named kubernetes. The later ones need only its API.
- {id: kubernetes, use: rke, on: [rke], needs: [docker, certificate]}
- {id: kubernetes, use: rke2, on: [rke2], needs: [prepare, drill-fence, certificate]}
- {id: kubernetes, use: existing, on: [existing]}
- {id: kubernetes, use: cloud, on: [cloud]}

- {id: ingress, use: ingress, needs: [kubernetes, certificate]}
- {id: cert-manager, use: cert-manager, needs: [ingress]}
# Only for certificate.acme or certificate.issuer. It also waits for cert-manager, which Rancher otherwise need not.
- {id: tls-order, use: tls-order, needs: [kubernetes]}
- {id: rancher, use: rancher, needs: [kubernetes, ingress, tls-order]}
- {id: admin, use: admin, needs: [rancher, cert-manager]}
# After the steps that make keys, since the backups hold those. No add-on can keep it from running.
- {id: scheduled-backups, use: scheduled-backups, on: [machines], needs: [kubernetes, tools, admin]}

# The cluster's add-ons go here. Each needs kubernetes, and prune needs them all.
- {id: prune, use: prune, needs: [kubernetes, cert-manager]}
- {id: outputs, use: outputs, needs: [prune]}
- {id: import, use: import, needs: [prune]}

# Last, so that an adopted cluster is known to work without what its predecessor left on the nodes.
- {id: ranchhand-keys, use: ranchhand-keys, on: [rke], needs: [prune, admin]}
