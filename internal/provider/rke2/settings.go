package rke2

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

// settings are a cluster's, checked. The document holds the user's keys for config.yaml, and the ingress controller.
type settings struct {
	document
	cluster       *config.Cluster
	ingressValues values
	// chartValues are the user's for the other bundled charts, by name.
	chartValues map[string]values
	// manifest holds the values of the ingress controller.
	manifest   string
	exempt     []string
	registryCA []byte
	// unmanaged are some of unmanagedParts.
	unmanaged []string
	// origin stands for the position in messages, if the settings are not from the configuration.
	origin string
}

func readSettings(cluster *config.Cluster) (*settings, error) {
	given, err := cluster.RKE2.Values()
	if err != nil {
		return nil, err
	}
	return checkSettings(cluster, given, "")
}

func checkSettings(cluster *config.Cluster, given document, origin string) (_ *settings, err error) {
	maps.DeleteFunc(given, func(_ string, value any) bool { return value == nil })
	s := &settings{document: document{keyIngress: "traefik"}, cluster: cluster, origin: origin}
	// Which charts there are depends on the other keys.
	chartValues := given[keyChartValues]
	delete(given, keyChartValues)
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(given)) {
		errs = append(errs, s.take(key, given[key]))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if err := s.takeChartValues(chartValues); err != nil {
		return nil, err
	}
	s.manifest = s.ingressManifest()
	s.registryCA, err = cluster.Registry.ReadCA()
	return s, errors.Join(s.checkRanges(), s.checkIngress(), s.checkKubeProxy(), s.checkProfile(), s.checkStartup(), s.checkUnmanaged(), err)
}

func (s *settings) refuse(key, hint, format string, args ...any) error {
	top, _, _ := strings.Cut(key, ".")
	at := cmp.Or(s.origin, s.cluster.RKE2.Get(top).Position(), s.cluster.RKE2.Position())
	return fail.Hint(fmt.Errorf("%s: rke2.%s %s", at, key, fmt.Sprintf(format, args...)), "%s", hint)
}

func (s *settings) take(key string, value any) error {
	text := document{key: value}.text(key)
	nested, isMap := value.(map[string]any)
	_, isBool := value.(bool)
	_, isText := value.(string)
	switch {
	case ownedKey(key) != "":
		return s.refuse(key, ownedKey(key), "cannot be set")
	case !slices.Contains(allowedKeys(), key):
		return s.refuse(key, "Did you mean "+config.Nearest(key, allowedKeys())+"?", "is not a key of RKE2's config.yaml")
	case key == keyIngressValues && !isMap:
		return s.refuse(key, "Give values of the ingress controller's chart, as `key: value` lines.", "is not a map")
	case key == keyIngressValues:
		s.ingressValues = nested
	case !isFlat(value):
		return s.refuse(key, "Give one value, or a list such as [name=value, other=value].", "is neither a value nor a list of values")
	case key == keyExempt:
		s.exempt = document{key: value}.list(key)
	case key == keyUnmanaged:
		s.unmanaged = document{key: value}.list(key)
	case isSwitch(key) && !isBool:
		return s.refuse(key, "Write true or false, without quotes.", "is a switch")
	case key == "write-kubeconfig-mode" && !isText:
		return s.refuse(key, `Put it in quotes, as in "0640".`, "would be read as a number")
	case key == keyBalancerPort && portBelow(text) == "":
		return s.refuse(key, "Give a port from 2 to 65535. An agent also takes the one below it.", "cannot be %q", text)
	case choices[key] != nil && !slices.Contains(choices[key], text):
		return s.refuse(key, "Choose from "+strings.Join(choices[key], ", ")+".", "cannot be %q", text)
	default:
		s.document[key] = value
	}
	return nil
}

func portBelow(text string) string {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port < 2 {
		return ""
	}
	return strconv.FormatUint(port-1, 10)
}

// agentAPIPort is where an agent's load balancer offers the API on loopback.
func (s *settings) agentAPIPort() string { return cmp.Or(portBelow(s.text(keyBalancerPort)), apiPort) }

func isFlat(value any) bool {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	return !slices.ContainsFunc(items, func(item any) bool {
		switch item.(type) {
		case string, bool, float64:
			return false
		}
		return true
	})
}

func (s *settings) checkRanges() error {
	var ranges []netip.Prefix
	for _, key := range []string{keyPods, keyServices} {
		prefix, err := netip.ParsePrefix(s.value(key))
		if err != nil || !prefix.Addr().Is4() {
			return s.refuse(key, "Give one IPv4 range, such as "+fixedKeys[key]+": the nodes are given only IPv4 addresses.", "cannot be %q", s.value(key))
		}
		ranges = append(ranges, prefix)
	}
	if ranges[0].Overlaps(ranges[1]) {
		return s.refuse(keyPods, "Give ranges that are apart.", "%s overlaps %s %s", ranges[0], keyServices, ranges[1])
	}
	if dns, err := netip.ParseAddr(s.value(keyDNS)); err != nil || !ranges[1].Contains(dns) {
		return s.refuse(keyDNS, "Give an address in that range.", "%s is outside %s %s", s.value(keyDNS), keyServices, ranges[1])
	}
	if len(validation.IsDNS1123Subdomain(s.value(keyDomain))) > 0 {
		return s.refuse(keyDomain, "Give a DNS name in lower case, such as cluster.local.", "cannot be %q", s.value(keyDomain))
	}
	return nil
}

func (s *settings) checkIngress() error {
	switch {
	case s.hasIngress() && s.disables(s.ingress().chart):
		return s.refuse(keyDisable, "Set ingress-controller to none instead.", "names the ingress controller")
	case s.text(keyIngress) == "ingress-nginx" && isOlder("v1.37.0-0", s.cluster.EngineVersion) && s.text("prime") != "true":
		return s.refuse(keyIngress, "Change it to traefik while the cluster is on 1.36, and upgrade afterwards.",
			"is ingress-nginx, which RKE2's public releases lack from 1.37 on")
	case !s.hasIngress() && s.cluster.Rancher != nil:
		return s.refuse(keyIngress, "Choose traefik or ingress-nginx.", "is none, and Rancher needs an ingress")
	case !s.hasIngress() && s.ingressValues != nil:
		return s.refuse(keyIngressValues, "Remove it.", "has no effect without an ingress controller")
	}
	return nil
}

func (s *settings) checkProfile() error {
	if s.cis() && s.text("protect-kernel-defaults") == "false" {
		return s.refuse("protect-kernel-defaults", "Remove it.", "cannot be false with the profile cis")
	}
	if len(s.exempt) > 0 && !s.writesAdmission() {
		return s.refuse(keyExempt, "Remove it.", "has an effect only with the profile cis, and without %s or %s in %s",
			keyAdmission, partPodSecurity, keyUnmanaged)
	}
	for _, name := range s.exempt {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return s.refuse(keyExempt, "List namespaces by their whole names.", "holds %q, which cannot name a namespace", name)
		}
	}
	return nil
}

func (s *settings) disables(chart string) bool {
	return slices.Contains(strings.Split(s.text(keyDisable), ","), chart)
}

// runsPods is false when an add-on has to bring the network plugin, or the cloud's controller, first.
func (s *settings) runsPods() bool {
	return !strings.HasSuffix(s.value(keyCNI), "none") && s.text("cloud-provider-name") != "external"
}
