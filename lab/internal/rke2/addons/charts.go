package addons

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"slices"
	"strings"
	"text/template"

	"go.yaml.in/yaml/v3"
)

// AdmissionHost is the name that ingress-nginx's webhook needs a certificate for.
const AdmissionHost = "rke2-ingress-nginx-controller-admission.kube-system.svc"

//go:embed charts
var chartFiles embed.FS

var charts = template.Must(template.New("").Funcs(template.FuncMap{"json": toJSON}).ParseFS(chartFiles, "charts/*"))

// Cluster is what a server's settings say about the bundled charts.
type Cluster struct {
	Registry, DNS, Domain          string
	Network                        bool
	Ingress, Disabled              []string // the first controller has the default class
	WebhookCertificate, WebhookKey []byte
}

// values are those of the real charts that the stand-ins honour. As with Helm, case matters and a misspelt key does nothing.
type values struct {
	Controller struct {
		ExtraArgs map[string]string `yaml:"extraArgs"`
		Config    map[string]string `yaml:"config"`
	} `yaml:"controller"`
	Ports map[string]struct {
		ForwardedHeaders struct {
			Insecure bool `yaml:"insecure"`
		} `yaml:"forwardedHeaders"`
	} `yaml:"ports"`
	TLSStore map[string]struct {
		DefaultCertificate struct {
			SecretName string `yaml:"secretName" json:"secretName,omitempty"`
		} `yaml:"defaultCertificate" json:"defaultCertificate"`
	} `yaml:"tlsStore"`
}

func (c Cluster) wants(chart string) bool {
	switch name := strings.TrimSuffix(strings.TrimPrefix(chart, "rke2-"), "-crd"); {
	case slices.Contains(c.Disabled, chart):
		return false
	case name == "canal":
		return c.Network
	case name == "traefik", name == "ingress-nginx":
		return slices.Contains(c.Ingress, name)
	}
	return true
}

// Image returns the full name of one of RKE2's images.
func (c Cluster) Image(name string) string {
	return cmp.Or(c.Registry, "docker.io") + "/rancher/" + name
}

// IsDefault reports whether an ingress controller's class is the default.
func (c Cluster) IsDefault(controller string) bool { return slices.Index(c.Ingress, controller) == 0 }

func (c Cluster) render(chart, valuesContent string) ([]byte, error) {
	input := struct {
		Cluster
		Values values
	}{Cluster: c}
	if err := yaml.Unmarshal([]byte(valuesContent), &input.Values); err != nil {
		return nil, err
	}
	var manifest bytes.Buffer
	err := charts.ExecuteTemplate(&manifest, chart+".yaml", input)
	return manifest.Bytes(), err
}

func toJSON(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}
