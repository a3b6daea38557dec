// Package options reads RKE2's settings as RKE2 does: config.yaml and its drop-ins become flags
// in front of the command line's, and a key that the command lacks only earns a warning.
package options

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
)

// List is a flag that may be repeated.
type List []string

// String implements flag.Value.
func (l *List) String() string { return strings.Join(*l, ",") }

// Set implements flag.Value.
func (l *List) Set(value string) error {
	*l = append(*l, value)
	return nil
}

// Split also splits the values at commas. A list that was never set gives the defaults.
func (l List) Split(defaults ...string) []string {
	if len(l) == 0 {
		return defaults
	}
	return strings.FieldsFunc(strings.Join(l, ","), func(r rune) bool { return r == ',' || r == ' ' })
}

// Options are the settings that the stand-in acts on.
type Options struct {
	Args  []string // what follows the flags
	Given []string // every flag, from the files too

	DataDir, Server, Token, TokenFile, NodeName, Profile, PrivateRegistry, Registry, PodSecurityFile string
	NodeIP, NodeExternalIP, NodeLabels, NodeTaints, KubeletArgs, ProxyArgs                           List
	ProtectKernelDefaults                                                                            bool

	AgentToken, AdvertiseAddress, ClusterDomain, EgressMode, EncryptionProvider, NodePorts string
	Kubeconfig, KubeconfigMode, RestorePath                                                string
	SANs, ClusterCIDR, ServiceCIDR, ClusterDNS, CNI, Ingress, Disable                      List
	APIServerArgs, EtcdArgs, SchedulerArgs, ControllerArgs                                 List
	ClusterReset, NoCloudController, NoProxy, NoScheduler, NoControllerManager             bool
	EmbeddedRegistry, ServiceLB, SupervisorMetrics                                         bool

	SnapshotName, SnapshotDir, Output string
	SnapshotRetention                 int
	SnapshotCompress                  bool
	Services                          List

	NewToken, Path string
	Force, Skip    bool

	set map[string]bool
}

// Parse reads the settings of a command: server, agent, etcd-snapshot, certificate, its rotate-ca, token or secrets-encrypt.
func Parse(command string, args []string) (*Options, error) {
	o := &Options{set: map[string]bool{}}
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	o.define(flags, command)

	// RKE2 puts the file's keys before these commands only.
	if slices.Contains([]string{"server", "agent", "etcd-snapshot"}, command) {
		fromFiles, err := readFiles(configPath(args))
		if err != nil {
			return nil, err
		}
		args = append(slices.DeleteFunc(fromFiles, func(arg string) bool { return unknown(flags, arg) }), args...)
	}
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	o.Args, o.Given = flags.Args(), args
	flags.Visit(func(f *flag.Flag) { o.set[f.Name] = true })
	for _, name := range strings.Fields(unplayed) {
		if o.set[name] && !slices.Contains([]string{"", "false"}, flags.Lookup(name).Value.String()) {
			return nil, fmt.Errorf("RKE2 has --%s, but the lab's stand-in does not play it", name)
		}
	}
	return o, o.readTokenFile()
}

func unknown(flags *flag.FlagSet, arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	if flags.Lookup(strings.TrimLeft(name, "-")) != nil {
		return false
	}
	logrus.Warnf("Unknown flag %s found in config.yaml, skipping\n", name)
	return true
}

func configPath(args []string) string {
	path := "/etc/rancher/rke2/config.yaml"
	for i, arg := range args {
		switch name, value, joined := strings.Cut(arg, "="); {
		case name != "--config" && name != "-c":
		case joined:
			path = value
		case i+1 < len(args):
			path = args[i+1]
		}
	}
	return cmp.Or(os.Getenv("RKE2_CONFIG_FILE"), path)
}

func (o *Options) readTokenFile() error {
	if o.TokenFile == "" {
		return nil
	}
	content, err := os.ReadFile(o.TokenFile)
	o.Token = strings.TrimSpace(string(content))
	return err
}
