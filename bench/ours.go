package main

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

const oursName = "bootstrap"

// ours is the bootstrap binary, run as a user would.
type ours struct{ binary string }

// An event is one line of `--json`.
type event struct {
	Type, Phase, Step string
	Summary           struct{ Timings *timings }
}

// eventIn returns the zero event for a line that holds none.
func eventIn(line []byte) (e event) {
	_ = json.Unmarshal(line, &e)
	return e
}

func (ours) name() string { return oursName }

func (o ours) job(s *site, nodes int, args ...string) job {
	return job{command: slices.Concat([]string{o.binary}, args, []string{"--json", "--provider", s.engine.provider,
		"--node-ips", strings.Join(s.addresses(nodes), ","), "--ssh-username", lab.User, "--ssh-key-path", s.KeyPath,
		"--ssh-proxy-host", s.Jump.Address, "--ssh-proxy-user", lab.User, "--cert-dnsnames", rancherName})}
}

func (o ours) build(s *site, rancher bool) (job, error) {
	if !rancher {
		return o.job(s, len(s.Nodes), "up", "--timings", "--until", "kubernetes"), nil
	}
	j := o.job(s, len(s.Nodes), "up", "--timings")
	// `--until kubernetes` would end with the last task of these steps: all others that it keeps come before them.
	j.isMark = func(line []byte) bool {
		e := eventIn(line)
		return e.Phase == "apply" && e.Type == "finished" && (e.Step == "kubernetes" || e.Step == "tools")
	}
	return j, nil
}

func (o ours) noop(s *site, args ...string) job {
	j := o.job(s, len(s.Nodes), args...)
	j.refuse = func(line []byte) error {
		if eventIn(line).Type == "applying" {
			return errors.New("it had something to do")
		}
		return nil
	}
	return j
}

func (o ours) check(s *site, nodes int) job { return o.job(s, nodes, "check") }
