package rancher

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
)

// PrivateCAValue has Rancher publish the Secret tls-ca. Without it, it publishes no CA.
const PrivateCAValue = "privateCA"

// The chart's agentTLSMode. In both modes, agents trust the CAs that Rancher publishes.
const (
	tlsModeValue = "agentTLSMode"
	strictMode   = "strict"
	// systemStoreMode adds the public CAs.
	systemStoreMode = "system-store"
)

// Adjust is the release's. It adds the values that depend on what is there, unless the user has given them.
func (s *Server) Adjust(ctx context.Context, deployed, values map[string]any) error {
	private, err := s.needsPrivateCA(ctx)
	if err != nil {
		return err
	}
	if err := s.adjustPrivateCA(ctx, private, deployed, values); err != nil {
		return err
	}
	if !since(s.Chart.Version, "2.9.0-0") { // an older chart has neither of the other values
		return nil
	}
	// The probe is no reason to restart a working server.
	const probeValue = "startupProbe"
	if _, given := values[probeValue]; !given && (deployed == nil || deployed[probeValue] != nil) {
		values[probeValue] = map[string]any{"failureThreshold": float64(startupAllowance)}
	}
	if mode, _ := values[tlsModeValue].(string); mode != "" {
		return nil
	}
	// By default agents trust only the published CAs. Going back to that could cut some off.
	public := !private && (deployed == nil || deployed[PrivateCAValue] == true) || deployed[tlsModeValue] == systemStoreMode
	if !public && s.Balancer != nil {
		public, err = s.balancerIsPublic(ctx, deployed != nil)
	}
	if public {
		values[tlsModeValue] = systemStoreMode
	}
	return err
}

func (s *Server) adjustPrivateCA(ctx context.Context, private bool, deployed, values map[string]any) (err error) {
	switch _, given := values[PrivateCAValue]; {
	case given:
	case deployed != nil && deployed[PrivateCAValue] == nil && usesOwnCA(values):
	case !private && deployed[PrivateCAValue] == true:
		// Agents pin what is published, so only the end of a move takes it away.
		var moving bool
		moving, err = s.Moving(ctx)
		values[PrivateCAValue] = moving || s.Balancer != nil
	case private || deployed == nil || deployed[PrivateCAValue] != nil:
		values[PrivateCAValue] = private
	}
	return err
}

// usesOwnCA is for an adopted Rancher with the chart's default: its certificate is from a CA that it publishes by itself.
func usesOwnCA(values map[string]any) bool {
	source, _, _ := unstructured.NestedString(values, "ingress", "tls", "source")
	return values["tls"] != "external" && (source == "" || source == "rancher")
}

// IsAdjusted reports whether Adjust keeps a deployed value by itself, so that the configuration need not name it.
func IsAdjusted(key string, value any) bool {
	return key == PrivateCAValue || key == tlsModeValue && value == systemStoreMode
}

// needsPrivateCA takes a root that is still to come for a private one.
func (s *Server) needsPrivateCA(ctx context.Context) (bool, error) {
	identity, err := s.Source.Current(ctx)
	if errors.Is(err, certs.ErrNoAuthority) {
		return true, nil
	}
	return err == nil && WantedCAs(identity, s.Balancer) != nil, err
}

func (s *Server) balancerIsPublic(ctx context.Context, installed bool) (bool, error) {
	if s.public == nil {
		public, err := s.Balancer.probe(ctx)
		if err != nil {
			return false, err
		}
		s.public = &public
	}
	return s.public.needsSystemStore(installed), nil
}

// AllowPublicCAs sets the value with which agents also trust the public CAs. Before 2.9 they always do.
func AllowPublicCAs(version string, values map[string]any) {
	if since(version, "2.9.0-0") {
		values[tlsModeValue] = systemStoreMode
	}
}

// CheckTrust refuses values of the user's under which no agent would trust a certificate from a private or a public CA.
func CheckTrust(values map[string]any, private bool) error {
	key := PrivateCAValue
	if !private && values[tlsModeValue] == strictMode {
		key = tlsModeValue
	} else if given, set := values[key].(bool); !set || given == private {
		return nil
	}
	return fail.Hint(fmt.Errorf("rancher.values: with %s: %v, agents would not trust the new certificate", key, values[key]),
		"Remove that value, and bootstrap sets it.")
}
