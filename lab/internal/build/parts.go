package build

// part is one product of the build. Its recipe is lab/parts/NAME/build.sh, which runs in the empty
// directory to fill, with $SOURCE (its own directory), $WORK (scratch space), $ARCH, and the
// directory of each part it needs under that part's name in capitals.
type part struct {
	name    string
	needs   []string
	sources []string // inputs besides the recipe's directory, relative to lab/
	anyUser bool     // builds without root
}

// mainModule sets the libraries of the programs in lab/cmd.
const mainModule = "../go.mod"

// parts lists every part after the ones it needs.
func parts() []part {
	return []part{
		{name: "kubernetes", anyUser: true},
		{name: "servers", anyUser: true},
		{name: "rke", anyUser: true},
		{name: "tofu", anyUser: true},
		{name: "moto", anyUser: true},
		{name: "seaweedfs", anyUser: true},
		{name: "wharfie", anyUser: true},
		{name: "pebble", anyUser: true},
		{name: "certmanager", anyUser: true, sources: []string{"workloads/cmd/cert-manager", "workloads/internal/serve", "workloads/go.mod"}},
		{name: "etcd"},
		{name: "keys"},
		{name: "debian"},
		{name: "machine", needs: []string{"debian", "keys"}},
		{name: "packages", needs: []string{"debian"}},
		{name: "internet", sources: []string{"cmd/internet", "internal/internet", "internal/cache", mainModule}},
		{name: "downloads", needs: []string{"kubernetes", "rke"}},
		{name: "backuptools"},
		{name: "signing"},
		{name: "docker", needs: []string{"debian"}},
		{name: "dockerapt", needs: []string{"docker", "signing"}},
		{name: "dockerdnf", needs: []string{"docker", "signing"}},
		{name: "redhat", needs: []string{"debian"}},
		{name: "zypper"},
		{name: "suse"},
		{name: "images", needs: []string{"debian", "kubernetes", "etcd"}, sources: []string{"parts/publish-image.sh"}},
		{name: "rketools", needs: []string{"images"}, sources: []string{"parts/publish-image.sh", "cmd/rke-tools", mainModule}},
		{name: "coredns", needs: []string{"images"}, sources: []string{"parts/publish-image.sh"}},
		{name: "flannel", needs: []string{"images"}, sources: []string{"parts/publish-image.sh", "workloads/go.mod"}},
		{name: "traefik", needs: []string{"images"}, sources: []string{"parts/publish-image.sh"}},
		{name: "workloads", needs: []string{"images", "certmanager"}, sources: []string{"parts/publish-image.sh", "workloads"}},
		{name: "rke2", sources: []string{"cmd/rke2", "internal/rke2", mainModule}},
		{name: "rke2runtime", needs: []string{"debian", "kubernetes", "etcd"}, sources: []string{"parts/publish-image.sh"}},
		{name: "charts", needs: []string{"kubernetes"}, sources: []string{"workloads/go.mod"}},
	}
}
