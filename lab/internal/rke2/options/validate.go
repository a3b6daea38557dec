package options

import (
	"errors"
	"fmt"
	"io/fs"
	"os/user"
	"slices"
	"strings"

	"github.com/sirupsen/logrus"
)

// CheckKernel refuses an unknown profile, and the CIS profile on a kernel whose /proc/sys is not set up for it.
func (o *Options) CheckKernel(sysctls fs.FS) error {
	switch o.Profile {
	case "":
		logrus.Warn("not running in CIS mode")
		return nil
	case "etcd":
		return nil
	case "cis":
	default:
		return errors.New("invalid value provided for --profile flag")
	}
	var wrong []error
	for _, setting := range []string{"vm.overcommit_memory=1", "vm.panic_on_oom=0", "kernel.panic=10", "kernel.panic_on_oops=1"} {
		name, want, _ := strings.Cut(setting, "=")
		content, err := fs.ReadFile(sysctls, strings.ReplaceAll(name, ".", "/"))
		if err != nil {
			return err
		}
		if got := strings.TrimSpace(string(content)); got != want {
			wrong = append(wrong, fmt.Errorf("invalid kernel parameter value %s=%s - expected %s", name, got, want))
		}
	}
	if o.set["protect-kernel-defaults"] && !o.ProtectKernelDefaults {
		wrong = append(wrong, errors.New("--protect-kernel-defaults must be true when using --profile=cis"))
	}
	o.ProtectKernelDefaults = true
	return errors.Join(wrong...)
}

// CheckServer refuses the settings that no server starts with.
func (o *Options) CheckServer() error {
	switch {
	case o.RestorePath != "" && !o.ClusterReset:
		return errors.New("invalid flag use; --cluster-reset required with --cluster-reset-restore-path")
	case o.ClusterReset && o.Server != "":
		return errors.New("cannot perform cluster-reset while server URL is set - remove server from configuration before resetting")
	case !slices.Contains([]string{"agent", "cluster", "pod", "disabled"}, o.EgressMode):
		return fmt.Errorf("invalid egress-selector-mode %s", o.EgressMode)
	}
	return errors.Join(o.checkEtcdAccount(), o.checkCNI(), oneOf("ingress-controller", o.Ingress.Split(), "ingress-nginx", "traefik"))
}

func (o *Options) checkEtcdAccount() (missing error) {
	if o.Profile == "" {
		return nil
	}
	_, noUser := user.Lookup("etcd")
	_, noGroup := user.LookupGroup("etcd")
	for _, err := range []error{noUser, noGroup} {
		if err != nil {
			missing = errors.Join(missing, fmt.Errorf("missing required: %w", err))
		}
	}
	return missing
}

func (o *Options) checkCNI() error {
	plugins := o.CNI.Split("canal")
	problem := ""
	switch {
	case len(plugins) > 2:
		problem = "must specify 1 or 2 values"
	case slices.Equal(plugins, []string{"multus"}):
		problem = "multus must be used alongside another primary cni selection"
	case len(plugins) == 2 && plugins[0] != "multus":
		problem = "may only provide multiple values if multus is the first value"
	default:
		return oneOf("cni", plugins[max(len(plugins)-1, 0):], "calico", "canal", "cilium", "flannel")
	}
	return refusal("Failed to validate --cni flag: " + problem)
}

func oneOf(flag string, values []string, valid ...string) error {
	for _, value := range values {
		if value != "none" && !slices.Contains(valid, value) {
			return refusal(fmt.Sprintf("Invalid value %s for --%s flag: must be one of %s", value, flag, strings.Join(valid, ",")))
		}
	}
	return nil
}

// refusal is an error that RKE2 words as a sentence.
type refusal string

func (r refusal) Error() string { return string(r) }
