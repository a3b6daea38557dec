package cloud

import (
	"net/netip"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// IsPublicRange reports whether text is an IPv4 network outside the private ones, written with its first address.
func IsPublicRange(text string) bool {
	prefix, err := netip.ParsePrefix(text)
	return err == nil && prefix.Addr().Is4() && prefix == prefix.Masked() && !prefix.Addr().IsPrivate()
}

// WarnIfOpen is for a cloud at which an empty authorized_networks, which reads like "nobody", sets no limit.
func WarnIfOpen(report config.Objections, networks *[]string) {
	if *networks != nil && len(*networks) == 0 {
		report.Warn(networks, "an empty authorized_networks closes nothing: a new cluster's API is open to every address. List the networks that may reach it")
	}
}
