package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

// Nothing here trusts either side, goes through the laptop, or waits: the state must be there when the run ends.

const kubectl = "kubectl --kubeconfig /home/" + lab.User + "/.kube/config "

// verifyKubernetes returns since when the nodes and the system's pods have been Ready, to the second.
func (s *site) verifyKubernetes() (since time.Time, err error) {
	e := s.engine
	programs := map[string]string{"kubectl version --client": e.kubernetes, "helm version": helmVersion}
	maps.Copy(programs, e.programs)
	for _, node := range s.Nodes {
		for command, version := range programs {
			if err := expect(node, command, version); err != nil {
				return since, err
			}
		}
	}
	for objects, wanted := range map[string]int{
		"nodes":                                len(s.Nodes),
		"pods -n kube-system -l k8s-app=canal": len(s.Nodes),
		"pods -n kube-system -l k8s-app=kube-dns":                 1,
		"pods -n " + e.ingressNamespace + " -l " + e.ingressLabel: len(s.Nodes),
	} {
		list, err := s.Nodes[0].Run(kubectl + "get -o json " + objects)
		if err != nil {
			return since, fmt.Errorf("%w: %s", err, list)
		}
		ready, err := readySince([]byte(list), wanted)
		if err != nil {
			return since, fmt.Errorf("%s: %w", objects, err)
		}
		if ready.After(since) {
			since = ready
		}
	}
	return since, nil
}

// readySince returns since when as many objects as wanted, of those in a list from kubectl, have been Ready.
func readySince(list []byte, wanted int) (time.Time, error) {
	var parsed struct {
		Items []struct {
			Status struct {
				Conditions []struct {
					Type, Status       string
					LastTransitionTime time.Time
				}
			}
		}
	}
	if err := json.Unmarshal(list, &parsed); err != nil {
		return time.Time{}, err
	}
	var times []time.Time
	for _, item := range parsed.Items {
		for _, c := range item.Status.Conditions {
			if c.Type == "Ready" && c.Status == "True" {
				times = append(times, c.LastTransitionTime)
			}
		}
	}
	if len(times) < wanted {
		return time.Time{}, fmt.Errorf("%d of %d are Ready", len(times), wanted)
	}
	slices.SortFunc(times, time.Time.Compare)
	return times[wanted-1], nil
}

// verifyRancher logs in at every node from the jump host, over TLS that verifies against the root that Rancher publishes.
func (s *site) verifyRancher() error {
	root, err := s.Nodes[0].Run(kubectl + `-n cattle-system get secret tls-ca -o 'jsonpath={.data.cacerts\.pem}'`)
	if err != nil {
		return fmt.Errorf("%w: %s", err, root)
	}
	for _, node := range s.Nodes {
		login := fmt.Sprintf(`curl -sS --cacert <(base64 -d <<<%s) --resolve %[2]s:443:%s 'https://%[2]s/v3-public/localProviders/local?action=login' \
			--json '{"username": "admin", "password": "%[4]s"}'`, root, rancherName, node.Address, s.password)
		if err := expect(s.Jump, login, `"token"`); err != nil {
			return fmt.Errorf("logging in at %s: %w", node.Name, err)
		}
	}
	return expect(s.Nodes[0], "set -e; "+
		kubectl+"-n "+s.engine.ingressNamespace+" wait --timeout 0 --for condition=Ready certificate ingress-default-cert; "+
		kubectl+"-n cattle-system get deployment rancher -o 'jsonpath=ready={.status.readyReplicas} '; "+
		kubectl+"-n cattle-system wait --timeout 0 --for condition=Available deployment rancher-webhook; "+
		kubectl+"get settings.management.cattle.io server-url -o jsonpath={.value}; "+
		"helm --kubeconfig /home/"+lab.User+"/.kube/config list --all-namespaces",
		fmt.Sprint("ready=", len(s.Nodes)), "https://"+rancherName, "cert-manager-"+s.engine.certManager, "rancher-"+s.engine.rancher)
}

func expect(m *lab.Machine, script string, wanted ...string) error {
	output, err := m.Run(script)
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	for _, text := range wanted {
		if !strings.Contains(output, text) {
			return fmt.Errorf("on %s: no %s in: %s", m.Name, text, output)
		}
	}
	return nil
}
