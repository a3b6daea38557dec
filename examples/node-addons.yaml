# A file and a script on nodes, in a cluster without Rancher.
version: 1
clusters:
  build:
    nodes: [10.0.1.5, 10.0.1.6, 10.0.1.7]
    addons:
      - id: motd
        use: file
        with: {path: /etc/motd, content: "This is a node of ${cluster.name}.\n"}
      - id: nfs
        use: script
        on: [worker]
        with:
          root: true
          serial: 2 # nodes at a time; without it, one on a cluster that is already built
          check: command -v mount.nfs
          run: apt-get install -y nfs-common
