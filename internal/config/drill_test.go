package config_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
)

func TestADrillsCopyLosesWhatLeadsToProduction(t *testing.T) {
	const shared = `state: {url: "s3://infra/a", recipients: [` + ageKey + `]}
clusters:
  hub: {nodes: 10.0.9.1, provider: rke2, rancher: true, tunnel: {api_port: 20000, rancher_port: 20001}}
  edge:
    nodes: [10.0.0.1]
    endpoint: {address: k8s.example.com, floating_ip: 10.0.0.100}
    backups: {url: "s3://backups/c", every: 6h}
    import_to: hub
    tunnel: {api_port: 16443, rancher_port: 65000}
    addons: [{id: tell, use: script, with: {run: "true", check: "false"}}]
`
	for name, engine := range map[string]struct {
		keys string
		left map[string]any
	}{
		"rke2": {"rke2: {etcd-s3: true, etcd-s3-bucket: b, etcd-s3-config-secret: s, etcd-snapshot-retention: 3}",
			map[string]any{"etcd-snapshot-retention": 3.0}},
		"rke": {"rke: {services: {etcd: {backup_config: {retention: 3, s3backupconfig: {bucket_name: b}}}}}",
			map[string]any{"services": map[string]any{"etcd": map[string]any{"backup_config": map[string]any{"retention": 3.0}}}}},
	} {
		t.Run(name, func(t *testing.T) {
			r := file(shared + "    " + engine.keys)
			r.args = "--only edge --node-ips 10.0.2.1,ops@10.0.2.2:2222 --node-ips 10.0.2.3"
			in, process := r.prepare(t)
			drill := &config.Drill{Nodes: in.TakeNodes(), Labels: map[string]string{"disk": "ssd"}}
			production, err := config.Load(in, process)
			require.NoError(t, err)
			require.Equal(t, []string{"10.0.0.1"}, addresses(production.Clusters[0]))

			in.ForDrill(drill)
			loaded, err := config.Load(in, process)
			require.NoError(t, err)
			outline, err := config.Outline(in, process)
			require.NoError(t, err)
			for _, cfg := range []*config.Config{loaded, outline} {
				require.Nil(t, cfg.State)
				require.Equal(t, filepath.Join(process.Dir, ".bootstrap", ".drill"), cfg.WorkingDir)
			}
			c := loaded.Clusters[0]
			require.Equal(t, []string{"10.0.2.1", "10.0.2.2", "10.0.2.3"}, addresses(c))
			require.Equal(t, drill.Labels, c.Nodes[2].Labels)
			require.Zero(t, c.Endpoint)
			require.Nil(t, c.Backups)
			require.Nil(t, c.Manager)
			require.Empty(t, c.Addons)
			require.Equal(t, engine.left, values(t, c.RKE.Merge(c.RKE2)))
			require.Equal(t, config.Tunnel{APIPort: 17443, RancherPort: 64000}, c.Tunnel)
			require.Equal(t, production.Clusters[0].Certificate, c.Certificate, "it has the endpoint's names")
		})
	}
}
