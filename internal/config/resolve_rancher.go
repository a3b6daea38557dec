package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/address"
)

const (
	passwordVariable = "RANCHER_PASSWORD"
	// maxPasswordBytes is bcrypt's limit. Rancher takes a longer password and then refuses every login.
	maxPasswordBytes = 72
	// defaultDNSName is ranchhand's.
	defaultDNSName = "domino.rancher"
	maxSANs        = 200
)

func (r *resolver) resolveRancher() {
	rancher := r.c.Rancher
	if rancher == nil {
		return
	}
	r.resolvePassword(&rancher.AdminPassword)
	r.choose(&rancher.TLSTermination, TLSAtIngress, TLSAtBalancer)
	r.checkValues(rancher.Values)
	if n := rancher.Values.root.Get("bootstrapPassword"); n != nil {
		r.Add(n.At.Errorf("Move it to rancher.admin_password.", "Helm would store bootstrapPassword with the release"))
	}
	if !r.c.OnNodes() && (rancher.Hostname == "" || rancher.IngressClass == "") {
		where := "an existing cluster"
		if r.c.InCloud() {
			where = "a cloud's cluster"
		}
		r.reject(rancher, "Set both; `kubectl get ingressclass` lists the classes.", "on %s Rancher needs hostname and ingress_class", where)
	}
	if rancher.Hostname != "" {
		san, err := address.ParseSAN(rancher.Hostname)
		if err != nil || san.IsIP || !nodeName.MatchString(san.Name) {
			r.reject(&rancher.Hostname, "Give one DNS name, without scheme, port or wildcard.", "%q cannot be the host of an Ingress", rancher.Hostname)
		}
		rancher.Hostname = san.Name
	}
	if rancher.URL != "" {
		r.resolveServerURL(&rancher.URL)
	}
	if rancher.ImagesURL != "" {
		r.checkURL(&rancher.ImagesURL, strings.ReplaceAll(rancher.ImagesURL, "{version}", "v"), "https", "http")
	}
}

// resolvePassword falls back on the environment, which unlike a flag cannot say which cluster it means.
func (r *resolver) resolvePassword(password *Secret) {
	at := r.flagPosition(passwordVariable)
	switch fromEnv, _ := r.env.LookupEnv(passwordVariable); {
	case fromEnv == "" || fromEnv == password.Reveal() || r.failed[password]:
	case password.IsZero():
		*password, r.origins[password] = NewSecret(fromEnv), origin{at: at}
		r.vault.Remember(fromEnv)
	default:
		r.warn(at, "not used for cluster %s, whose password is set at %s", r.c.Name, r.originOf(password).at)
	}
	if size := len(password.Reveal()); size > maxPasswordBytes {
		r.reject(password, "Choose a shorter one.", "the admin password has %d bytes, and Rancher allows %d", size, maxPasswordBytes)
	} else if strings.ContainsAny(password.Reveal(), "\r\n") {
		r.reject(password, "Remove it; in YAML, write the password in quotes on one line.", "the admin password holds a line break, which nobody can type at the login")
	}
}

func (r *resolver) resolveServerURL(text *string) {
	u, ok := r.checkURL(text, withScheme("https", *text), "https")
	if !ok {
		return
	}
	san, err := address.ParseSAN(u.Hostname())
	if err != nil || san.IsWildcard() || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery+u.Fragment != "" {
		r.reject(text, "Write it as https://HOST or https://HOST:PORT.", "not the URL of a server alone")
		return
	}
	*text = serverURL(san.Name, u.Port())
}

func serverURL(host, port string) string {
	if isIPv6(host) {
		host = "[" + host + "]"
	}
	return strings.TrimSuffix("https://"+host+":"+port, ":")
}

// rancherName is a name under which Rancher must answer, and the value that says so.
type rancherName struct {
	address.SAN
	target *string
}

func (r *resolver) rancherNames() []rancherName {
	rancher := r.c.Rancher
	if rancher == nil {
		return nil
	}
	var names []rancherName
	if rancher.Hostname != "" && !r.failed[&rancher.Hostname] {
		names = append(names, rancherName{address.SAN{Name: rancher.Hostname}, &rancher.Hostname})
	}
	if u, err := url.Parse(rancher.URL); err == nil && !r.failed[&rancher.URL] {
		if san, err := address.ParseSAN(u.Hostname()); err == nil {
			names = append(names, rancherName{san, &rancher.URL})
		}
	}
	return names
}

func (r *resolver) resolveCertificate() {
	cert := &r.c.Certificate
	sans, valid := r.parseSANs()
	generated := cert.CertFile == "" && cert.KeyFile == "" && cert.CAFile == ""
	if !generated && (cert.CertFile == "" || cert.KeyFile == "") {
		r.reject(cert, "Give both, or no file at all for a generated certificate.", "your own certificate needs cert_file and key_file")
	}
	if generated && valid && (r.c.OnNodes() || r.c.Rancher != nil) {
		if cert.DNSNames == nil {
			sans = slices.Concat(r.defaultSANs(), sans)
		}
		r.checkCoverage(sans)
	}
	cert.DNSNames, cert.IPAddresses = nil, nil
	for _, san := range sans {
		list := &cert.DNSNames
		if san.IsIP {
			list = &cert.IPAddresses
		}
		if !slices.Contains(*list, san.Name) {
			*list = append(*list, san.Name)
		}
	}
	if rancher := r.c.Rancher; rancher != nil && rancher.URL == "" && valid {
		r.defaultServerURL(rancher, generated)
	}
}

// parseSANs reads both lists, since people put addresses among the names and names among the addresses.
func (r *resolver) parseSANs() (sans []address.SAN, valid bool) {
	cert := &r.c.Certificate
	if len(cert.DNSNames)+len(cert.IPAddresses) > maxSANs {
		r.reject(cert, "Use a wildcard.", "more than the limit of %d names", maxSANs)
		return nil, false
	}
	valid = true
	for _, list := range [][]string{cert.DNSNames, cert.IPAddresses} {
		for i, text := range list {
			san, err := address.ParseSAN(text)
			if err != nil {
				r.reject(&list[i], "Give a bare DNS name, *.name or an IP address. Write an international name in its xn-- form.", "%w", err)
				valid = false
				continue
			}
			sans = append(sans, san)
		}
	}
	return sans, valid
}

func (r *resolver) defaultSANs() []address.SAN {
	var sans []address.SAN
	for _, name := range r.rancherNames() {
		sans = append(sans, name.SAN)
	}
	if sans == nil {
		return []address.SAN{{Name: defaultDNSName}}
	}
	return sans
}

func (r *resolver) checkCoverage(sans []address.SAN) {
	if len(sans) == 0 {
		r.reject(&r.c.Certificate.DNSNames, "Give a DNS name or an IP address under which the cluster is reached.", "the certificate has no names")
		return
	}
	for _, name := range r.rancherNames() {
		// A balancer that ends TLS shows its own certificate at the URL.
		exempt := name.target == &r.c.Rancher.URL && r.c.Rancher.TLSTermination == TLSAtBalancer
		if !exempt && !slices.ContainsFunc(sans, func(san address.SAN) bool { return san.Covers(name.SAN) }) {
			r.reject(name.target, "Add it to the certificate's names. A wildcard stands for one label only.", "the certificate does not cover %s", name.Name)
		}
	}
}

// defaultServerURL leaves the URL empty where only the user's own certificate can tell it.
func (r *resolver) defaultServerURL(rancher *Rancher, generated bool) {
	cert := &r.c.Certificate
	hosts := slices.DeleteFunc(slices.Concat(cert.DNSNames, cert.IPAddresses), func(name string) bool { return strings.HasPrefix(name, "*") })
	switch host := cmp.Or(rancher.Hostname, cmp.Or(hosts...)); {
	case host != "":
		rancher.URL = serverURL(host, "")
		if host == defaultDNSName {
			r.warn(r.enclosing.at, "Rancher's URL is %s, which resolves only where you make it; to use another name, set --cert-dnsnames or certificate.dns_names", rancher.URL)
		}
	case generated:
		r.reject(&cert.DNSNames, "Add the name that people will use, or set rancher.url.", "Rancher's URL cannot be a wildcard")
	}
}
