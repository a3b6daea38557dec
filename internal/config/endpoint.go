package config

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/address"
)

// Endpoint is the cluster's stable address. With both keys, Address is a name for FloatingIP.
type Endpoint struct {
	Address    string `yaml:"address" config:"short" doc:"The DNS name or IP address of your own load balancer, or a name for floating_ip."`
	FloatingIP string `yaml:"floating_ip" doc:"A free IPv4 address on the nodes' network, which keepalived keeps on one healthy node."`
}

// Host is what clients connect to, or "" without an endpoint.
func (e Endpoint) Host() string { return cmp.Or(e.Address, e.FloatingIP) }

// Names are what certificates must cover.
func (e Endpoint) Names() []string {
	return slices.Compact(slices.DeleteFunc([]string{e.Address, e.FloatingIP}, func(name string) bool { return name == "" }))
}

func (r *resolver) resolveEndpointKeys() {
	e := &r.c.Endpoint
	r.refuseBare("endpoint", "endpoint.address", "endpoint.floating_ip")
	if e.Address != "" {
		san, err := address.ParseSAN(e.Address)
		if err != nil || san.IsWildcard() {
			r.reject(&e.Address, "Give one DNS name or IP address, without scheme, port or wildcard.",
				"%q cannot be the address of a load balancer", e.Address)
			san = address.SAN{}
		}
		e.Address = san.Name
	}
	if e.FloatingIP == "" {
		return
	}
	ip, err := netip.ParseAddr(strings.TrimSpace(e.FloatingIP))
	if err != nil || !ip.Is4() || !ip.IsGlobalUnicast() {
		r.reject(&e.FloatingIP, "Give one free IPv4 address of the nodes' network, without a prefix length.",
			"%q cannot be a floating address", e.FloatingIP)
		e.FloatingIP = ""
		return
	}
	e.FloatingIP = ip.String()
	if other, err := netip.ParseAddr(e.Address); err == nil && other != ip {
		r.warn(r.originOf(&e.Address).at, "clients are sent to %s, which must then lead to the floating address %s, as by NAT", other, ip)
	}
	if r.in.drill != nil {
		return // the fault would be the spare's, and the drill says so
	}
	for _, node := range r.c.Nodes {
		if node.Address == e.FloatingIP || node.InternalAddress == e.FloatingIP {
			r.reject(&e.FloatingIP, "Give an address that no machine has.", "%s is the address of the node %s", ip, node.Name)
		}
	}
}
