package check

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// The ports of a cluster.
const (
	portEtcdClient = 2379
	portEtcdPeer   = 2380
	portAPI        = 6443
	portKubelet    = 10250
	portOverlay    = 8472
)

// An interfaceAddress is one address of a node.
type interfaceAddress struct {
	device string
	prefix netip.Prefix
}

func (f *facts) interfaceAddresses() []interfaceAddress {
	var addresses []interfaceAddress
	for _, line := range f.seen["address"] {
		device, text, _ := strings.Cut(line, " ")
		if prefix, ok := parsePrefix(text); ok {
			addresses = append(addresses, interfaceAddress{device, prefix})
		}
	}
	return addresses
}

// parsePrefix takes a bare address too, as `ip` prints a host route.
func parsePrefix(text string) (netip.Prefix, bool) {
	if !strings.Contains(text, "/") {
		text += "/32"
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix, err == nil
}

func judgeNetwork(v *verdict, f *facts) {
	onInterface := slices.ContainsFunc(f.interfaceAddresses(), func(a interfaceAddress) bool { return a.prefix.Addr().String() == f.address })
	if f.address != "" && !onInterface {
		v.add("address", Warning, "If it is a public or NAT address, set internal_address to the node's private one, so that cluster traffic stays inside.",
			"the cluster address %s is on none of the node's interfaces", f.address)
	}
	if address, err := netip.ParseAddr(f.address); err == nil && !address.IsGlobalUnicast() { // as with a forwarded SSH port
		v.add("address", Error, "Set internal_address to the IPv4 address of one of the node's interfaces.",
			"the cluster address %s is one that pods and other nodes cannot use", f.address)
	}
	if firewall := f.seen.Get("firewall"); firewall != "" {
		v.add("firewall", Warning, fmt.Sprintf("Allow the ports in docs/hosts.md, including UDP %d, which is not tested. bootstrap never changes a firewall.", portOverlay),
			"%s filters incoming traffic", firewall)
	}
}

// boundPorts lists what the cluster will listen on, as "tcp 6443". Every node has the API's port: the others run a proxy on it.
func (s Step) boundPorts(f *facts) []string {
	// 10248, 10249 and 10256 are the health and metrics ports of the kubelet and kube-proxy.
	ports := []int{portAPI, portKubelet, 10248, 10249, 10256}
	if f.node.Has(config.RoleEtcd) {
		ports = append(ports, portEtcdClient, portEtcdPeer)
	}
	if f.node.Has(config.RoleControlPlane) {
		ports = append(ports, 10257, 10259) // the controller manager and the scheduler
	}
	if f.node.Has(config.RoleWorker) {
		if ports = append(ports, s.IngressPorts...); s.IngressPorts == nil {
			ports = append(ports, 80, 443)
		}
	}
	if s.RKE2 != nil {
		ports = append(ports, rke2Ports(f)...)
	}
	bound := []string{"udp " + strconv.Itoa(portOverlay)}
	for _, port := range ports {
		bound = append(bound, "tcp "+strconv.Itoa(port))
	}
	return bound
}

// listenerPattern reads `tcp 0.0.0.0:80 users:(("nginx",pid=7,fd=6))`. The owner is absent for the kernel's sockets.
var listenerPattern = regexp.MustCompile(`^(\w+) \S+:(\d+)(?: users:\(\("([^"]*)",pid=(\d+))?`)

// judgeListeners looks at clean nodes only. On ours the cluster holds the ports, and a foreign one has a better error.
func (s Step) judgeListeners(v *verdict, f *facts, class Class) {
	if class != Clean {
		return
	}
	unreported := s.boundPorts(f)
	for _, line := range f.seen["listener"] {
		match := listenerPattern.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		protocol, port, owner := match[1], match[2], ""
		if match[3] != "" {
			owner = fmt.Sprintf(" by %s (pid %s)", match[3], match[4])
		}
		if i := slices.Index(unreported, protocol+" "+port); i >= 0 {
			unreported = slices.Delete(unreported, i, i+1)
			v.add("ports", Error, "Stop and disable that service, or move it to another port.", "%s port %s is in use%s", strings.ToUpper(protocol), port, owner)
		}
	}
}
