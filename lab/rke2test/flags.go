package rke2test

import "github.com/bootstrap-k8s/bootstrap/lab/internal/rke2/options"

// Flags returns what a server or an agent makes of a config.yaml and its drop-ins, each as --KEY=VALUE.
func Flags(command, configFile string) ([]string, error) {
	o, err := options.Parse(command, []string{"--config=" + configFile})
	if err != nil {
		return nil, err
	}
	return o.Given[:len(o.Given)-1], nil
}
