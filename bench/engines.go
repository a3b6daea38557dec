package main

const (
	helmVersion   = "v3.19.0"
	dockerVersion = "28.1.1"
	rkeVersion    = "v1.8.6"
	rke2Version   = "v1.36.6+rke2r1"
	rancherName   = "rancher.example.test"
)

// An engine is what both sides install. The versions are bootstrap's defaults: if those move, verify.go fails the run.
type engine struct {
	provider                         string
	kubernetes, certManager, rancher string
	// programs maps a command for every node to the version that it must print.
	programs map[string]string
	// ingressNamespace holds the controller, whose pods have ingressLabel, and its default certificate.
	ingressNamespace, ingressLabel string
}

var (
	rke = engine{
		provider: "rke", kubernetes: "v1.32.6", certManager: "v1.20.3", rancher: "2.11.3",
		programs:         map[string]string{"docker version --format '{{.Server.Version}}'": dockerVersion, "rke --version": rkeVersion},
		ingressNamespace: "ingress-nginx", ingressLabel: "app.kubernetes.io/component=controller",
	}
	rke2 = engine{
		provider: "rke2", kubernetes: "v1.36.6", certManager: "v1.21.3", rancher: "2.15.3",
		programs:         map[string]string{"rke2 --version": rke2Version},
		ingressNamespace: "kube-system", ingressLabel: "app.kubernetes.io/name=rke2-traefik",
	}
)
