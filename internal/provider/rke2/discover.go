package rke2

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/certs"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// A survey is a running cluster that something else has built.
type survey struct {
	// machines has the servers first. Their seen includes what survey.sh has printed.
	machines machines
	nodes    []corev1.Node
	live     *liveCharts
}

// Discover implements engine.Discoverer.
func (d driver) Discover(ctx context.Context, reach func(config.Node) (host.Node, error)) (*engine.Discovery, error) {
	listed, err := parallel.Each(ctx, d.Nodes, d.surveyNode)
	if err != nil {
		return nil, err
	}
	s := &survey{machines: listed}
	api, err := s.openAPI()
	if err != nil {
		return nil, err
	}
	if s.nodes, err = api.Nodes(ctx); err != nil {
		return nil, err
	}
	s.nodes = slices.DeleteFunc(s.nodes, func(node corev1.Node) bool { return !runsRKE2(node.Status.NodeInfo.KubeletVersion) })
	if err := s.addUnlisted(ctx, d, reach); err != nil {
		return nil, err
	}
	if s.live, err = readCharts(ctx, api); err != nil {
		return nil, err
	}
	found, err := s.describe(*d.Cluster)
	if err != nil {
		return nil, err
	}
	found.KeptReleases, err = controllersReleases(ctx, api)
	return found, err
}

// surveyNode gives the machine the roles of the unit that runs, and the name that its kubelet goes by.
func (d driver) surveyNode(ctx context.Context, node host.Node) (*machine, error) {
	seen, err := runBatched(ctx, node, script("times")+scriptText("survey"), map[string]string{})
	if err != nil {
		return nil, fmt.Errorf("looking at %s: %w", node.Address, err)
	}
	if !seen.Has("role") {
		return nil, fail.Hint(fmt.Errorf("neither rke2-server nor rke2-agent is running on %s", node.Address),
			"Start it there, or list other nodes. For a cluster of RKE 1, give the folder with its state: `bootstrap adopt DIR`.")
	}
	node.Roles = rolesOf(seen.Get("role") == "server", false)
	m, err := inspect(ctx, node)
	if err != nil {
		return nil, err
	}
	for key, values := range seen {
		m.seen[key] = append(m.seen[key], values...)
	}
	if t := m.acceptedToken(); d.Hide != nil && !t.isZero() {
		d.Hide(t.server)
		d.Hide(t.agents)
	}
	if chain, _ := certs.Parse(m.decoded("kubelet")); len(chain) > 0 {
		m.Name = strings.TrimPrefix(chain[0].Subject.CommonName, "system:node:")
		return m, nil
	}
	return nil, fail.Hint(fmt.Errorf("%s has no kubelet's certificate in %s/agent, so it has another data-dir or runs without a kubelet", node.Address, dataDir),
		"bootstrap supports neither. Stop RKE2 there, mount its data at %s, take data-dir out of its settings, and start it.", dataDir)
}

func (s *survey) openAPI() (*kube.Cluster, error) {
	var servers engine.Machines
	for _, m := range s.machines.servers() {
		servers.Nodes = append(servers.Nodes, m.Node)
	}
	switch admin := s.machines.admin(credentials{}); {
	case len(servers.Nodes) == 0:
		return nil, fail.Hint(errors.New("every listed node is an agent, and only a server knows the cluster"), "Add a server to --node-ips.")
	case admin.Key == "":
		return nil, fail.Hint(fmt.Errorf("%s has no kubeconfig in %s/rke2.yaml", servers.Nodes[0].Name, etcDir),
			"Take write-kubeconfig out of its settings, and restart rke2-server.")
	default:
		// Another cluster's server in the list would not pass the CA's check, and is refused by name later.
		servers.Nodes = slices.DeleteFunc(servers.Nodes, func(node host.Node) bool {
			return slices.ContainsFunc(s.machines, func(m *machine) bool { return m.SSH == node.SSH && m.admin().CA != admin.CA })
		})
		return kube.New(func(context.Context) (*rest.Config, error) { return servers.RESTConfigWith(admin.tls()), nil }), nil
	}
}

// addUnlisted reaches the other members at their cluster addresses, with the login of the first listed node.
func (s *survey) addUnlisted(ctx context.Context, d driver, reach func(config.Node) (host.Node, error)) error {
	unlisted := slices.DeleteFunc(slices.Clone(s.nodes), func(node corev1.Node) bool { return slices.Contains(s.machines.names(), node.Name) })
	first := s.machines[0]
	added, err := parallel.Each(ctx, unlisted, func(ctx context.Context, node corev1.Node) (m *machine, _ error) {
		if system := node.Status.NodeInfo.OperatingSystem; system != "linux" {
			return nil, fail.Hint(fmt.Errorf("the member %s runs %s, and bootstrap manages only Linux nodes", node.Name, system),
				"Take it out of the cluster, or reach the cluster with kube_config instead.")
		}
		address := engine.InternalIP(node)
		reached, err := reach(config.Node{Name: node.Name, Address: address, User: first.User, Port: first.Port})
		if err == nil {
			m, err = d.surveyNode(ctx, reached)
		}
		if err == nil && m.Name != node.Name {
			err = fmt.Errorf("the machine there is %s", m.Name)
		}
		if err != nil {
			return nil, fail.Hint(fmt.Errorf("the cluster also has the node %s at %s: %s", node.Name, address, err.Error()),
				"Have RKE2 run there, and add the address at which SSH reaches it to --node-ips. If it is gone for good, run `kubectl delete node %s`.", node.Name)
		}
		return m, nil
	})
	s.machines = slices.Concat(s.machines, added)
	slices.SortStableFunc(s.machines, func(a, b *machine) int { return cmp.Or(len(b.Roles)-len(a.Roles), cmp.Compare(a.Name, b.Name)) })
	return err
}

// controllersReleases are those of HelmCharts, which RKE2's Helm controller would put back as they were.
func controllersReleases(ctx context.Context, api *kube.Cluster) (map[string]string, error) {
	clients, err := api.Clientset(ctx)
	if err != nil {
		return nil, err
	}
	text, err := clients.CoreV1().RESTClient().Get().AbsPath("/apis/helm.cattle.io/v1/helmcharts").
		SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").DoRaw(ctx)
	if err != nil {
		return nil, kube.Classify(err)
	}
	var list metav1.PartialObjectMetadataList
	err = json.Unmarshal(text, &list)
	releases := map[string]string{}
	for _, chart := range list.Items {
		releases[chart.Name] = "the HelmChart " + chart.Namespace + "/" + chart.Name
	}
	return releases, err
}

// describe works out the configuration and the record, and proves that with them no node would restart.
// cluster is the one with the listed nodes.
func (s *survey) describe(cluster config.Cluster) (*engine.Discovery, error) {
	if err := s.refuseMembers(); err != nil {
		return nil, err
	}
	stored := &record{Version: s.machines[0].version(), Admin: s.machines.admin(credentials{}), Adopted: map[string]adoptedNode{}}
	found := &engine.Discovery{Version: stored.Version}
	var errs []error
	for _, m := range s.machines {
		m.InternalAddress = engine.InternalIP(*m.in(s.nodes))
		a, notes, err := s.readNode(m)
		stored.Adopted[m.Name], found.Notes, errs = a, append(found.Notes, notes...), append(errs, err, m.refuseInstallation())
	}
	accepted, err := s.token()
	if err := errors.Join(append(errs, err)...); err != nil {
		return nil, err
	}
	common, err := s.split(stored.Adopted)
	if err != nil {
		return nil, err
	}
	stored.Token, stored.Passwords = accepted, map[string]string{}
	for _, m := range s.machines {
		found.Nodes, stored.Nodes = append(found.Nodes, m.Node.Node), append(stored.Nodes, memberOf(m.Node.Node, true))
		if password := m.password(); password != "" {
			stored.Passwords[m.Name] = password
		}
	}
	cluster.Nodes, cluster.EngineVersion, cluster.Rancher, cluster.RKE2 = found.Nodes, stored.Version, nil, config.Settings{}
	if found.Settings, err = s.settle(&cluster, stored, common); err != nil {
		return nil, err
	}
	found.Identity, found.StateText = []byte(accepted.identity()), stored.sorted().text()
	found.Secrets, found.Notes = common.secrets(), append(found.Notes, s.notes(common, stored.Adopted)...)
	return found, nil
}

// notes name what stays as it is on the nodes, and would not reach a new one.
func (s *survey) notes(common flags, adopted map[string]adoptedNode) (notes []string) {
	note := func(applies func(*machine) bool, format string) {
		if some := s.machines.where(applies); len(some) > 0 {
			notes = append(notes, fmt.Sprintf(format, engine.List(some.names())))
		}
	}
	for _, m := range s.machines {
		if own := adopted[m.Name].Own; len(own) > 0 {
			notes = append(notes, fmt.Sprintf("%s keeps its own %s in %s, which no new node gets", m.Name, engine.List(slices.Sorted(maps.Keys(own))), ownFile))
		}
	}
	note(func(m *machine) bool { return m.seen.Pairs("file").Has(registriesFile) },
		"registries.yaml stays as it is on %s. Copy it to a new node before that joins, or set the key registry")
	note(func(m *machine) bool {
		return slices.ContainsFunc(m.seen["variable"], func(line string) bool { return !strings.HasPrefix(line, "RKE2_") })
	}, "the proxy in RKE2's environment stays as it is on %s. Give it to a new node before that joins, or set the key proxy")
	if keys := slices.DeleteFunc(slices.Sorted(maps.Keys(common)), func(key string) bool { return !namesFiles(key, common[key]) }); len(keys) > 0 {
		notes = append(notes, "the files that "+engine.List(keys)+" may name stay on the nodes. Copy them to a new node before that joins")
	}
	return notes
}

func namesFiles(key string, texts []string) bool {
	return key != keySnapshotDir && slices.ContainsFunc(texts, func(text string) bool { return strings.HasPrefix(text, "/") || strings.Contains(text, "=/") })
}
