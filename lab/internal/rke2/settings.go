package rke2

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/options"
)

// clusterSettings are what a server decides for the nodes that join through it.
type clusterSettings struct {
	Critical   map[string]string // by flag: the settings that all servers must share
	APIAddress string            // of the Service "kubernetes"
	Registry   string
	NoProxy    bool
}

func newClusterSettings(o *options.Options) (clusterSettings, error) {
	pods, podsErr := ranges("cluster-cidr", o.ClusterCIDR.Split("10.42.0.0/16"))
	services, err := ranges("service-cidr", o.ServiceCIDR.Split("10.43.0.0/16"))
	if err := errors.Join(podsErr, err); err != nil {
		return clusterSettings{}, err
	}
	first := netip.MustParsePrefix(services[0]).Addr()
	dns := first
	for range 10 {
		dns = dns.Next()
	}
	return clusterSettings{
		Critical: map[string]string{
			"cluster-cidr": strings.Join(pods, ","), "service-cidr": strings.Join(services, ","),
			"cluster-dns": strings.Join(o.ClusterDNS.Split(dns.String()), ","), "cluster-domain": o.ClusterDomain,
			"egress-selector-mode": o.EgressMode, "secrets-encryption-provider": o.EncryptionProvider,
			"disable-cloud-controller": strconv.FormatBool(o.NoCloudController), "disable-service-lb": strconv.FormatBool(!o.ServiceLB),
			"embedded-registry": strconv.FormatBool(o.EmbeddedRegistry), "supervisor-metrics": strconv.FormatBool(o.SupervisorMetrics),
		},
		APIAddress: first.Next().String(), Registry: o.Registry, NoProxy: o.NoProxy,
	}, nil
}

func ranges(flag string, texts []string) (masked []string, err error) {
	if len(texts) == 0 {
		texts = []string{""}
	}
	for _, text := range texts {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, fmt.Errorf("invalid %s %s: invalid CIDR address: %s", flag, text, text)
		}
		masked = append(masked, prefix.Masked().String())
	}
	return masked, nil
}

func (c clusterSettings) mustMatch(other clusterSettings) error {
	if maps.Equal(c.Critical, other.Critical) {
		return nil
	}
	for _, flag := range slices.Sorted(maps.Keys(c.Critical)) {
		if c.Critical[flag] != other.Critical[flag] {
			logrus.Warnf("critical configuration mismatched: %s", flag)
		}
	}
	return errors.New("critical configuration value mismatch between servers")
}
