package certs

import (
	"crypto/x509"
	"net"
	"slices"
	"strings"
)

// nowhere closes a type of name, since a type that the constraints do not mention is open. RFC 6761 reserves it.
const nowhere = "invalid"

// constrain limits an intermediate to TLS servers with these names. Its key lies in the cluster, and people trust
// the root for every site.
func constrain(ca *x509.Certificate, names Names) {
	ca.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	ca.PermittedDNSDomainsCritical = true // this marks the whole extension
	ca.PermittedEmailAddresses, ca.PermittedURIDomains = []string{nowhere}, []string{nowhere}
	scope := scopeFor(names)
	ca.PermittedDNSDomains = scope.DNS
	for _, ip := range scope.addresses() {
		if short := ip.To4(); short != nil {
			ip = short
		}
		ca.PermittedIPRanges = append(ca.PermittedIPRanges, network(ip, 8*len(ip)))
	}
	if len(scope.IPs) == 0 {
		ca.ExcludedIPRanges = []*net.IPNet{network(net.IPv4zero.To4(), 0), network(net.IPv6zero, 0)}
	}
}

func network(ip net.IP, bits int) *net.IPNet {
	return &net.IPNet{IP: ip, Mask: net.CIDRMask(bits, 8*len(ip))}
}

// scopeFor returns the constraints that names need. X.509 permits a domain with all below it, and has no wildcards.
func scopeFor(names Names) Names {
	scope := Names{IPs: Names{IPs: names.IPs}.canonical()}
	for _, name := range names.DNS {
		scope.DNS = append(scope.DNS, strings.TrimPrefix(name, "*."))
	}
	if scope.DNS = (Names{DNS: scope.DNS}).canonical(); len(scope.DNS) == 0 {
		scope.DNS = []string{nowhere}
	}
	return scope
}

func (a *Authority) scope() Names {
	scope := Names{DNS: a.Intermediate.PermittedDNSDomains}
	for _, permitted := range a.Intermediate.PermittedIPRanges {
		scope.IPs = append(scope.IPs, permitted.IP.String())
	}
	return scope
}

// Constrained is false for an intermediate that can sign for any name.
func (a *Authority) Constrained() bool { return len(a.Intermediate.PermittedDNSDomains) > 0 }

// Fits reports whether the intermediate can sign for names, and for no more than they need.
func (a *Authority) Fits(names Names) bool { return a.scope().Same(scopeFor(names)) }

// Forbidden returns those of names that the intermediate cannot sign for.
func (a *Authority) Forbidden(names Names) []string {
	if !a.Constrained() {
		return nil
	}
	return a.scope().outside(names)
}

// Outside returns those of others that an intermediate for names could not sign for.
func Outside(names, others Names) []string { return scopeFor(names).outside(others) }

func (n Names) outside(others Names) []string {
	dns := slices.DeleteFunc(slices.Clone(others.DNS), func(name string) bool {
		return slices.ContainsFunc(n.DNS, func(domain string) bool {
			return strings.HasSuffix("."+strings.ToLower(name), "."+domain)
		})
	})
	ips := slices.DeleteFunc(slices.Clone(others.IPs), func(address string) bool {
		return slices.ContainsFunc(n.addresses(), net.ParseIP(address).Equal)
	})
	return slices.Concat(dns, ips)
}
