package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster/airgap"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher/migrate"
)

// CheckEntries refuses two entries of the file between which no Rancher can move. It makes no connection.
func CheckEntries(from, to *playbook.Playbook) error {
	var errs []error
	for _, t := range []*playbook.Playbook{from, to} {
		if t.Rancher == nil {
			errs = append(errs, fail.Hint(fmt.Errorf("%s has no key rancher", t.Name), "Give both clusters the same keys rancher and certificate."))
		}
	}
	if from.Provider == to.Provider {
		errs = append(errs, fail.Hint(fmt.Errorf("%s and %s both have the provider %s", from.Name, to.Name, to.Provider),
			"Give the new cluster the other engine. To other machines with the same engine, a cluster moves with `bootstrap backup` and `bootstrap restore`."))
	}
	for _, name := range to.Endpoint.Names() {
		if slices.Contains(from.Endpoint.Names(), name) {
			errs = append(errs, fail.Hint(fmt.Errorf("both clusters have the endpoint %s, and they will run side by side", name),
				"Give %s an endpoint of its own.", to.Name))
		}
	}
	// That is where `adopt` has put the old cluster's certificate.
	own := []string{to.Certificate.Own.Cert, to.Certificate.Own.Key, to.Certificate.Own.CA}
	if i := slices.IndexFunc(own, func(file string) bool { return filepath.Dir(file) == from.State.Root() }); i >= 0 {
		errs = append(errs, fail.Hint(fmt.Errorf("%s uses %s, which will be deleted with %s", to.Name, own[i], from.Name),
			"Copy that file to a safe place, and name the copy in the entry of %s.", to.Name))
	}
	return errors.Join(errs...)
}

// CheckSame refuses a new cluster that would not be the same Rancher to its users and agents. installed is the old Rancher's version.
// It holds for every run of an attempt, since the file may change between two.
func (m *Migration) CheckSame(installed string) error {
	if err := m.checkVersions(installed); err != nil {
		return err
	}
	return errors.Join(m.checkName(), m.checkCertificate())
}

func minorOf(version string) string {
	v, err := config.ParseVersion(version)
	if err != nil {
		return version
	}
	return v.MajorMinor()
}

func (m *Migration) checkVersions(installed string) error {
	from, to := m.From, m.To
	kubernetes := minorOf(from.KubernetesVersion)
	switch {
	case installed == "":
		return fail.Hint(fmt.Errorf("%s has no Rancher that Helm has installed", from.Name), "Name the cluster that has it first.")
	case minorOf(installed) != migrate.RancherLine || kubernetes != sharedKubernetes:
		return fail.Hint(fmt.Errorf("%s has Rancher %s on Kubernetes %s, and only Rancher %s on Kubernetes %s runs on both engines",
			from.Name, installed, kubernetes, migrate.RancherLine, sharedKubernetes), "Run `bootstrap upgrade --only %s` first.", from.Name)
	case minorOf(to.KubernetesVersion) != kubernetes:
		return fail.Hint(fmt.Errorf("%s would get Kubernetes %s, and %s has %s", to.Name, minorOf(to.KubernetesVersion), from.Name, kubernetes),
			`Give it kubernetes_version: "%s", and upgrade after the migration.`, kubernetes)
	case to.Open.Rancher == config.Settled && to.Rancher.Version != installed,
		to.Open.Rancher == config.AnyPatch && minorOf(to.Rancher.Version) != minorOf(installed):
		return fail.Hint(fmt.Errorf("%s would get Rancher %s, and %s has %s", to.Name, to.Rancher.Version, from.Name, installed),
			"Set its rancher.version to %s or leave that out, and upgrade after the migration.", installed)
	}
	return nil
}

// sharedKubernetes is the last minor version of RKE 1, and the first of RKE2 in the catalogue.
const sharedKubernetes = "1.32"

func (m *Migration) checkName() error {
	from, to := m.From, m.To
	fromURL, fromErr := from.RancherURL()
	toURL, toErr := to.RancherURL()
	parsed, err := url.Parse(m.URL())
	if err := errors.Join(fromErr, toErr, err); err != nil {
		return err
	}
	host := parsed.Hostname()
	isHost := func(node config.Node) bool {
		return strings.EqualFold(node.Address, host) || node.InternalAddress == host
	}
	switch {
	case host == "":
		return fail.Hint(fmt.Errorf("the Rancher of %s has no server URL", from.Name), "Give it rancher.url, and run `bootstrap up --only %s`.", from.Name)
	case slices.ContainsFunc(from.Nodes, isHost) || host == from.Endpoint.FloatingIP:
		return fail.Hint(fmt.Errorf("the server URL is %s, and that address stays with the machines of %s", m.URL(), from.Name),
			"First give it a DNS name, in certificate.dns_names and rancher.url. `bootstrap up --only %s` moves the agents to that.", from.Name)
	case fromURL != m.URL() && from.Rancher.URL != config.KeepServerURL:
		return fail.Hint(fmt.Errorf("the server URL is %s, and the entry of %s asks for %s", m.URL(), from.Name, fromURL),
			"Run `bootstrap up --only %s` first, or put the entry back.", from.Name)
	case toURL != fromURL, to.Rancher.URL != config.KeepServerURL && toURL != m.URL():
		return fail.Hint(fmt.Errorf("%s would have the URL %s, and the agents connect to %s", to.Name, toURL, m.URL()),
			"Give it the same rancher.url, rancher.hostname and certificate names as %s.", from.Name)
	case to.Rancher.TLSTermination != from.Rancher.TLSTermination:
		return fail.Hint(errors.New("the two clusters differ in rancher.tls_termination"), "Give both the same, and change it after the migration.")
	case cmp.Or(to.Rancher.Hostname, host) != host && to.Rancher.Hostname != from.Rancher.Hostname,
		to.Rancher.TLSTermination == config.TLSAtIngress && !to.Certificate.WillCover(host):
		return fail.Hint(fmt.Errorf("the ingress of %s would not answer to %s with a certificate for it", to.Name, host),
			"Give it the same rancher.hostname and certificate names as %s.", from.Name)
	}
	return nil
}

// checkCertificate wants one that the new cluster can have before the name leads there, from a CA that the agents trust.
func (m *Migration) checkCertificate() error {
	from, to, given := m.From, m.To, m.To.Cluster.Certificate
	const asFiles = "Give it the present certificate as cert_file and key_file, and change that after the migration."
	source := to.Certificate
	switch {
	case given.ACME != nil && given.ACME.DNS01.IsZero():
		return fail.Hint(fmt.Errorf("%s could get its certificate by HTTP-01 only once the name leads there", to.Name), "%s Or use acme.dns01.", asFiles)
	case given.Issuer != nil:
		return fail.Hint(fmt.Errorf("%s needs its certificate before its add-ons, and so before your Issuer is there", to.Name), asFiles)
	case source.Generated() && !from.Certificate.Generated():
		return fail.Hint(fmt.Errorf("%s would get a generated certificate, from another CA than that of %s", to.Name, from.Name),
			"Give both clusters the same key certificate.")
	case source.Generated():
		source = from.Certificate
	}
	identity, err := source.Identity()
	if err != nil {
		return err
	}
	if identity.Authority != nil {
		err = to.Certificate.CanSign(identity.Authority)
	} else if err = identity.LacksKey(); err != nil {
		err = fail.Hint(err, "The new cluster needs certificate.key_file.")
	}
	offered, _ := certs.Parse(m.Offer.CAs)
	wanted := rancher.WantedCAs(identity, nil)
	if certs.Lacking(offered, wanted) != nil || wanted == nil && offered != nil && to.Rancher.TLSTermination == config.TLSAtIngress {
		err = errors.Join(err, fail.Hint(fmt.Errorf("the certificate of %s is from another CA than the agents trust", to.Name),
			"Give both clusters the same key certificate. If that of %[1]s has changed, run `bootstrap up --only %[1]s` first.", from.Name))
	}
	return err
}

// CheckStart is for the first run of an attempt. It downloads the charts, and makes the attempt's record.
func (m *Migration) CheckStart(ctx context.Context, installed string) error {
	fromSteps, fromErr := m.From.RancherSteps(ctx)
	toSteps, toErr := m.To.RancherSteps(ctx)
	if err := errors.Join(fromErr, toErr, m.refuseAirGap(ctx)); err != nil {
		return err
	}
	moving, err := fromSteps.UnderWay(ctx)
	if moving {
		err = fail.Hint(fmt.Errorf("the Rancher of %s is on its way to another CA or name", m.From.Name), "Finish that with `bootstrap up --only %s`.", m.From.Name)
	}
	errs := []error{err, m.CheckOld(ctx)}
	if m.isBuilt(ctx) {
		errs = append(errs, m.CheckNew(ctx))
	}
	if balancer := toSteps.Server.Balancer; balancer != nil {
		if offered, _ := certs.Parse(m.Offer.CAs); certs.Lacking(offered, balancer.CAs) != nil {
			errs = append(errs, fail.Hint(errors.New("the agents do not trust the CA in rancher.balancer_ca_file"), "Give both clusters the same."))
		}
	}
	_, chartErr := toSteps.Server.ChartFiles(ctx)
	operator, operatorErr := m.ChooseOperator(ctx, installed, m.From.KubernetesVersion)
	m.Record = migrate.NewRecord(m.From.Name, m.To.Name, operator)
	return errors.Join(append(errs, chartErr, operatorErr)...)
}

func (m *Migration) refuseAirGap(ctx context.Context) error {
	err := airgap.Refuse(ctx, m.From.Target, "fetch the backup operator")
	if err == nil || fail.IsTransient(err) {
		return err
	}
	return fail.Hint(err, "No bundle holds the operator. Give both clusters mirrors, and end the air gap with `bootstrap up --online --only %s`.", m.From.Name)
}

// Outline is all that an attempt will do. imports are the entries whose import_to follows. It warns of what stays behind.
func (m *Migration) Outline(ctx context.Context, installed string, imports []string) (step.Results, error) {
	from, to := m.From.Name, m.To.Name
	managed, err := m.Old.Managed(ctx)
	var connected, away, byRKE []string
	for _, c := range managed {
		if c.Connected {
			connected = append(connected, c.Name)
		} else {
			away = append(away, c.Name)
		}
		if c.ByRKE {
			byRKE = append(byRKE, c.Name)
		}
	}
	warn := func(names []string, text string) {
		if names != nil {
			step.Warnf(ctx, "%s: %s", text, strings.Join(names, ", "))
		}
	}
	warn(away, "these clusters are not connected now, so they move without a check that their agents follow")
	warn(byRKE, "Rancher has built these clusters with RKE 1. They move, and must be replaced before Rancher can be upgraded to 2.12")
	warn(differingValues(m.From.Rancher.Values, m.To.Rancher.Values), "the two clusters differ in these rancher.values")
	last := "leave Rancher stopped in " + from + " for good"
	if imports != nil {
		last += ", and set import_to: " + to + " for " + strings.Join(imports, ", ")
	}
	return step.Results{{Key: step.Key{Step: "migrate"}, Outcome: step.Pending, Changes: []step.Change{
		{Action: step.Create, Subject: "a backup of " + from},
		{Action: step.CreateOrUpdate(m.isBuilt(ctx)), Subject: "cluster " + to, Detail: "Kubernetes " + m.To.EngineVersion + " and cert-manager, under the same CA"},
		{Action: step.Create, Subject: "Rancher's backup operator " + m.Record.Operator, Detail: "in both clusters, until it has done its work"},
		{Action: step.Update, Subject: "Rancher in " + from, Detail: "stop it, and carry its objects to " + to + " in an encrypted file",
			Confirm: "Rancher is down until you have pointed " + m.URL() + " at " + to + "; its clusters keep running"},
		{Action: step.Create, Subject: "Rancher " + installed + " in " + to, Detail: "with the same users and passwords, and then the add-ons of " + to},
		{Action: step.Update, Subject: m.URL(), Detail: "pause while you switch it, and wait for the agents: " + cmp.Or(strings.Join(connected, ", "), "there are none")},
		{Action: step.Update, Subject: "once you confirm", Detail: last},
	}}}, err
}

func differingValues(a, b config.Settings) []string {
	first, _ := a.Values() // the graphs have read both
	second, _ := b.Values()
	keys := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Keys(), b.Keys()))))
	if keys = slices.DeleteFunc(keys, func(key string) bool { return reflect.DeepEqual(first[key], second[key]) }); len(keys) == 0 {
		return nil
	}
	return keys
}
