package playbook

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/move"
)

// servesTLS reports whether the ingress's certificate is ours to look after.
func (b *builder) servesTLS() bool { return b.Rancher != nil || b.facts.ServesOurCertificate }

// checkCertificate reads the user's files.
func (b *builder) checkCertificate() error {
	if b.Certificate.Generated() {
		return nil
	}
	identity, err := b.Certificate.Identity()
	if err != nil {
		return err
	}
	if identity.LacksKey() != nil {
		b.warnings = append(b.warnings, b.Certificate.Own.Key+" does not exist, so `up` works only if the cluster has this certificate already")
	}
	_, err = b.RancherURL()
	return err
}

func (b *builder) certificate(_ context.Context, e entry) ([]step.Task, error) {
	if !b.servesTLS() {
		return nil, nil
	}
	source := *b.Certificate
	source.InCluster = b.IngressSecret().Authority
	return e.one(step.New(&source)), nil
}

func (b *builder) ingress(_ context.Context, e entry) ([]step.Task, error) {
	target := b.IngressSecret()
	switch {
	case !b.servesTLS(), b.Certificate.Ordered && b.Engine != nil:
		return nil, nil
	case b.Certificate.Ordered:
		return e.one(step.New(&certmanager.SecretNamespace{Target: target})), nil
	}
	var issuer []step.Task
	if b.Certificate.Generated() {
		issuer = e.part("issuer", step.New(&certmanager.Intermediate{Target: target}))
	}
	tasks := b.serving(e, slices.Concat(issuer, b.namedIngress(e)), step.New(&certmanager.Leaf{Target: target}))
	return b.independent(step.Hastened(b.soonerForRancher(), tasks)), nil
}

// order is the step ingress for a certificate that cert-manager has to get first.
func (b *builder) order(_ context.Context, e entry) ([]step.Task, error) {
	if !b.Certificate.Ordered || b.Drill != nil { // a copy serves the certificate that is in the snapshot
		return nil, nil
	} else if !b.servesTLS() {
		return nil, fail.Hint(errors.New("certificate: the ingress is turned off or has a default certificate of its own, so nothing would serve this one"),
			"Remove acme or issuer, or that setting of the engine.")
	}
	target, acme := b.IngressSecret(), b.Cluster.Certificate.ACME
	tasks := e.part("order", step.New(&certmanager.Order{Target: target, AwaitsAddons: len(b.Addons) > 0}))
	if acme != nil {
		class := cmp.Or(cmp.Or(b.Rancher, &config.Rancher{}).IngressClass, b.facts.IngressClass)
		account, err := certmanager.NewAccount(target, acme, class)
		if err != nil {
			return nil, err
		}
		tasks = step.InOrder(e.part("account", step.New(account)), tasks)
	}
	tasks[0].Needs = []step.Key{{Step: certmanager.Step, Part: renewalPart}}
	tasks = step.InOrder(b.namedIngress(e), tasks)
	return b.independent(b.serving(e, tasks, step.New(&certmanager.Switch{Target: target}))), nil
}

// serving has the ingress serve a certificate once it is at hand, and once Rancher's agents would trust it.
func (b *builder) serving(e entry, obtain []step.Task, serve step.Step) []step.Task {
	tasks := obtain
	then := func(part string, s step.Step) {
		tasks = append(tasks, step.Task{Key: e.key(part, ""), Step: s, Needs: step.KeysOf(tasks)})
	}
	if m, _ := b.rancherSteps(); m != nil { // the step rancher reports their faults
		then("root", step.New(&rancher.Trust{API: b.API, Source: m.Ingress, Balancer: m.Server.Balancer}))
		then("move", step.New(move.Prepare{Move: m}))
	}
	then("", serve)
	return tasks
}

// challengesNginx reports whether HTTP-01 challenges may go through an engine's ingress-nginx.
func (b *builder) challengesNginx() bool {
	acme := b.Cluster.Certificate.ACME
	return b.Certificate.Ordered && b.facts.IngressClass == nginx && (acme == nil || acme.DNS01.IsZero())
}

const nginx = "nginx"

// namedIngress is also for a cluster that no longer has challenges, and is to lose that Ingress.
func (b *builder) namedIngress(e entry) []step.Task {
	if b.Rancher == nil || b.facts.IngressClass != nginx {
		return nil
	}
	named := rancher.NamedIngress{API: b.API}
	if b.challengesNginx() && b.Rancher.Hostname == "" {
		named.Names = b.Certificate.Names.DNS
	}
	return e.part("names", step.New(named))
}

const renewalPart = "renewal"

func (b *builder) certManager(ctx context.Context, e entry) ([]step.Task, error) {
	renewal := e.part(renewalPart, step.New(&certmanager.Renewal{Target: b.IngressSecret()}))
	switch {
	case b.Engine != nil && b.servesTLS():
		values := certmanager.ValuesFor(b.CertManager.Version)
		if b.challengesNginx() {
			values = values.ForNginx(b.CertManager.Version)
		}
		release, err := b.release(certmanager.Namespace, certmanager.Namespace, b.mirroredCertManager(), values)
		if err != nil {
			return nil, err
		}
		installs := step.Hastened(b.soonerForCertManager(), b.installs(e, release))
		return step.InSerialGroup(chartsGroup, b.independent(step.InOrder(installs, renewal))), nil
	case b.servesTLS() && !b.Certificate.FromFiles():
		// An existing cluster may have a cert-manager already, which the built-in add-on leaves alone.
		release, err := b.certManagerAddon(ctx, e)
		return step.InSerialGroup(chartsGroup, step.InOrder(release, renewal)), err
	}
	return nil, nil
}
