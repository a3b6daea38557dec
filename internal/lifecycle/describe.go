package lifecycle

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/cluster"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/helm"
	"github.com/bootstrap-k8s/bootstrap/internal/playbook"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

// A Description is the configuration file that adopt writes.
type Description struct {
	Version    int                          `yaml:"version"`
	WorkingDir string                       `yaml:"working_dir,omitempty"`
	Clusters   map[string]*describedCluster `yaml:"clusters"`
}

type describedCluster struct {
	Provider          string                  `yaml:"provider"`
	Nodes             []describedNode         `yaml:"nodes"`
	SSH               yaml.Node               `yaml:"ssh,omitempty"`
	KubernetesVersion string                  `yaml:"kubernetes_version,omitempty"`
	Docker            struct{ Source string } `yaml:"docker,flow,omitempty"`
	Certificate       *describedCertificate   `yaml:"certificate,omitempty"`
	CertManager       *describedChart         `yaml:"cert_manager,omitempty"`
	Rancher           *describedChart         `yaml:"rancher,omitempty"`
	// Own holds the engine's settings, under its name.
	Own map[string]map[string]any `yaml:",inline"`
}

type describedNode struct {
	Address         string   `yaml:"address"`
	InternalAddress string   `yaml:"internal_address,omitempty"`
	Name            string   `yaml:"name,omitempty"`
	User            string   `yaml:"user,omitempty"`
	Port            int      `yaml:"port,omitempty"`
	Roles           []string `yaml:"roles,flow"`
}

type describedCertificate struct {
	DNSNames    []string `yaml:"dns_names,flow,omitempty"`
	IPAddresses []string `yaml:"ip_addresses,flow,omitempty"`
	IngressOnly bool     `yaml:"ingress_only"`
	CertFile    string   `yaml:"cert_file,omitempty"`
	KeyFile     string   `yaml:"key_file,omitempty"`
	// Issuer is a Certificate's issuerRef, whose keys are those of the configuration.
	Issuer map[string]string `yaml:"issuer,flow,omitempty"`
}

type describedChart struct {
	Version  string         `yaml:"version"`
	URL      string         `yaml:"url,omitempty"`
	Hostname string         `yaml:"hostname,omitempty"`
	Values   map[string]any `yaml:"values,omitempty"`
}

// Describe starts a Description with the predecessor's nodes, and the ssh key and working_dir of a file from `init`.
func (p Predecessor) Describe(initFile []byte) (*Description, error) {
	d, described, err := newDescription(initFile, p.provider)
	if err != nil {
		return nil, err
	}
	described.Docker.Source = config.DockerExisting
	var login struct{ User string }
	if err := described.SSH.Decode(&login); err != nil {
		return nil, err
	}
	described.setNodes(p.Nodes, login.User == "")
	return d, nil
}

func newDescription(initFile []byte, provider string) (*Description, *describedCluster, error) {
	var given struct {
		WorkingDir string `yaml:"working_dir"`
		Clusters   map[string]struct{ SSH yaml.Node }
	}
	if err := yaml.Unmarshal(initFile, &given); err != nil {
		return nil, nil, err
	}
	described := &describedCluster{Provider: provider, SSH: given.Clusters[config.DefaultClusterName].SSH}
	return &Description{Version: 1, WorkingDir: given.WorkingDir, Clusters: map[string]*describedCluster{config.DefaultClusterName: described}}, described, nil
}

func (c *describedCluster) setNodes(nodes []config.Node, withUsers bool) {
	unless := func(value, usual string) string {
		if value == usual {
			return ""
		}
		return value
	}
	for _, n := range nodes {
		node := describedNode{Address: n.Address, InternalAddress: unless(n.InternalAddress, n.Address), Name: unless(n.Name, n.Address), Roles: n.Roles}
		if withUsers {
			node.User = n.User
		}
		if n.Port != config.DefaultSSHPort {
			node.Port = n.Port
		}
		c.Nodes = append(c.Nodes, node)
	}
}

// YAML returns the file.
func (d *Description) YAML() ([]byte, error) {
	out := bytes.NewBufferString("# Written by `bootstrap adopt`, with the versions and settings that the cluster had.\n")
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := encoder.Encode(d)
	return out.Bytes(), err
}

// complete adds what runs on the cluster to a Description that will be saved in folder.
// The cluster is asked and not the predecessor's files, which may be older than what it serves.
func (p Predecessor) complete(ctx context.Context, t *cluster.Target, d *Description, folder string) (err error) {
	c := d.Clusters[t.Name]
	if c.KubernetesVersion, err = t.Engine.Version(ctx); err != nil {
		return err
	}
	ours, theirs, err := t.Engine.Driver.(engine.Adopter).AdoptedSettings(ctx, p.Predecessor)
	if err != nil {
		return err
	}
	if own := overrides(ours, theirs); len(own) > 0 {
		c.Own = map[string]map[string]any{c.Provider: own}
	}
	if c.Certificate, err = describeCertificate(ctx, t, folder); err != nil || c.Certificate == nil {
		return err // without our ingress certificate, cert-manager and Rancher are left to whoever installed them
	}
	server, issuer, err := charts(ctx, t)
	if err == nil && issuer.Version != "" {
		c.CertManager, err = describeChart(issuer, certmanager.ValuesFor(issuer.Version))
	}
	if err == nil && server.Version != "" {
		c.Rancher, err = describeRancher(ctx, t, server)
	}
	return err
}

func describeCertificate(ctx context.Context, t *cluster.Target, folder string) (*describedCertificate, error) {
	text, err := keepServedCertificate(ctx, t)
	if text == nil {
		return nil, err
	}
	chain, err := certs.Parse(text)
	if err != nil {
		return nil, err
	}
	file, err := filepath.Rel(folder, t.State.Path(state.AdoptedCertificate))
	names := certs.NamesOf(chain[0])
	return &describedCertificate{DNSNames: names.DNS, IPAddresses: names.IPs, IngressOnly: true, CertFile: file, KeyFile: file}, err
}

func describeRancher(ctx context.Context, t *cluster.Target, server helm.Summary) (*describedChart, error) {
	hostname, _ := server.Values["hostname"].(string)
	facts, err := t.Provided.Facts()
	if err != nil {
		return nil, err
	}
	settings := &config.Cluster{Rancher: &config.Rancher{Chart: config.Chart{Version: server.Version}, Hostname: hostname}}
	workers, err := t.Engine.NodesFor(ctx, playbook.RancherWorkload(server.Version, server.Values), true)
	if err != nil && !errors.Is(err, engine.ErrNoNode) {
		return nil, err
	}
	machines := rancher.Environment{Workers: len(workers), Registry: facts.SystemRegistry,
		OurIngress: true, IngressClass: facts.IngressClass, TakesEveryIngress: facts.TakesEveryIngress}
	// Of the idle values, only an image tag that differs from the chart's still does something.
	maps.DeleteFunc(server.Values, func(key string, value any) bool {
		return rancher.IsAdjusted(key, value) || slices.Contains(rancher.IdleValues(), key) && (key != "rancherImageTag" || value == "v"+server.Version)
	})
	chart, err := describeChart(server, rancher.ValuesFor(settings, machines))
	if err != nil {
		return nil, err
	}
	chart.Hostname = hostname
	url, err := rancher.ServerURL(ctx, t.API)
	chart.URL = cmp.Or(url, config.KeepServerURL)
	return chart, err
}

func describeChart(release helm.Summary, ourValues any) (*describedChart, error) {
	settings, err := config.SettingsFrom(ourValues)
	if err != nil {
		return nil, err
	}
	ours, err := settings.Values()
	return &describedChart{Version: release.Version, Values: overrides(ours, release.Values)}, err
}

// overrides returns what to lay over ours to get theirs. A null takes a key of ours away.
func overrides(ours, theirs map[string]any) map[string]any {
	result := map[string]any{}
	for key := range ours {
		if _, kept := theirs[key]; !kept {
			result[key] = nil
		}
	}
	for key, value := range theirs {
		ourMap, oursIsMap := ours[key].(map[string]any)
		theirMap, theirsIsMap := value.(map[string]any)
		switch {
		case reflect.DeepEqual(ours[key], value):
		case oursIsMap && theirsIsMap:
			result[key] = overrides(ourMap, theirMap)
		default:
			result[key] = value
		}
	}
	return result
}
