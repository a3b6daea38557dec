package rke2

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
)

// readNode returns the settings that a node runs with, if its files still come to those.
func (s *survey) readNode(m *machine) (a adoptedNode, notes []string, _ error) {
	read, err := readFlags(m.settingFiles())
	if err != nil {
		return a, nil, fail.Hint(fmt.Errorf("on %s, %w", m.Name, err), "Correct it: RKE2 would not start with it either.")
	}
	a = adoptedNode{Invocation: m.seen.Get("InvocationID"), Implied: flags{}}
	if m.isServer() {
		a.Implied[keyIngress] = s.ingressControllers()
	}
	if text := m.seen.Get("selinux-variable"); text != "" {
		a.Implied[keySELinux] = normalTexts(keySELinux, []string{text})
	}
	a.Running = read.effective(m.isServer(), a.Implied)
	started := flagsInArgs(m.in(s.nodes).Annotations[argsAnnotation])
	for _, key := range slices.Sorted(maps.Keys(read)) {
		if !isKnownKey(key) && started != nil && started[key] == nil {
			notes = append(notes, fmt.Sprintf("%s on %s is left out, since RKE2 does not know it", key, m.Name))
		} else if err := m.refuseKey(key, read[key], a.Running[key]); err != nil {
			return a, nil, err
		}
	}
	return a, notes, m.refuseEdits(a, started)
}

// ingressControllers names those that run. Without the key, RKE2's choice depends on its release and the cluster's past.
func (s *survey) ingressControllers() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(controllers)) {
		if s.live.has(controllers[name].chart) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return []string{"none"}
	}
	return names
}

// split returns the settings that all nodes share, and gives each the rest as its Own. It also settles which servers are workers.
func (s *survey) split(adopted map[string]adoptedNode) (flags, error) {
	running, keys := map[*machine]flags{}, []string{}
	for _, m := range s.machines {
		running[m] = maps.Clone(adopted[m.Name].Running)
		keys = slices.AppendSeq(keys, maps.Keys(running[m]))
		tainted := slices.ContainsFunc(m.in(s.nodes).Spec.Taints, func(taint corev1.Taint) bool { return taint.ToString() == serverTaint })
		if m.isServer() && tainted && slices.Contains(running[m][keyTaints], serverTaint) {
			m.Roles, running[m][keyTaints] = rolesOf(true, true), without(running[m][keyTaints], serverTaint)
		}
	}
	common, own := flags{}, map[*machine]flags{}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		readers := s.machines.where(func(m *machine) bool { return m.isServer() || forAgents(key) || slices.Contains(perNodeKeys, key) })
		shared := running[readers[0]][key]
		for _, m := range readers {
			if s.mustAgree(key) && !slices.Equal(running[m][key], shared) {
				return nil, fail.Hint(fmt.Errorf("%s and %s differ in %s, which bootstrap keeps the same on all nodes that read it", readers[0].Name, m.Name, key),
					"Give them the same value in %s, and restart RKE2 where it changes.", configFile)
			}
			shared = sharedPart(key, shared, running[m][key])
		}
		if len(shared) > 0 {
			common[key] = shared
		}
		for _, m := range readers {
			rest := without(running[m][key], shared...)
			if !slices.Contains(setKeys, key) {
				rest = running[m][key][len(shared):]
			}
			if len(rest) > 0 {
				own[m] = withFlag(own[m], key, rest)
			}
		}
	}
	for m, rest := range own {
		a := adopted[m.Name]
		a.Own = rest
		adopted[m.Name] = a
	}
	// bootstrap would switch it on wherever the policy is.
	if common[keySELinux] == nil && slices.ContainsFunc(s.machines, (*machine).usesSELinux) {
		common[keySELinux] = []string{"false"}
	}
	return common, nil
}

func withFlag(f flags, key string, texts []string) flags {
	if f == nil {
		f = flags{}
	}
	f[key] = texts
	return f
}

func without(texts []string, others ...string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return slices.Contains(others, text) })
}

// mustAgree reports a key that bootstrap itself goes by.
func (s *survey) mustAgree(key string) bool {
	_, fixed := fixedKeys[key]
	return fixed || key == keyIngress || key == keyBalancerPort || key == keySELinux && slices.ContainsFunc(s.machines, (*machine).usesSELinux)
}

// sharedPart is what two nodes can get from one config.yaml. A drop-in can only add to the end of a list.
func sharedPart(key string, a, b []string) []string {
	switch {
	case slices.Contains(perNodeKeys, key):
		return nil
	case slices.Contains(setKeys, key):
		// In config.yaml, that taint would make a server no worker.
		return without(a, append(without(a, b...), serverTaint)...)
	case isAddedTo(key):
		same := 0
		for same < min(len(a), len(b)) && a[same] == b[same] {
			same++
		}
		return a[:same]
	case slices.Equal(a, b):
		return a
	}
	return nil
}

// settle returns the settings for the configuration, and completes the record. It leaves unmanaged each part that
// bootstrap would set up in another way, and then tries the first plan.
func (s *survey) settle(cluster *config.Cluster, stored *record, common flags) (document, error) {
	given := common.document()
	var unmanaged []any
	leave := func(needed bool, part string) {
		if needed {
			unmanaged = append(unmanaged, part)
			given[keyUnmanaged] = unmanaged
		}
	}
	leave(given.text(keyIngress) != "none", partIngress)
	leave(given.text(keyProfile) == "cis" && given.text(keyAdmission) == "", partPodSecurity)
	leave(given.value(keyNoProxy) == "true", partPodNetwork)
	read, err := checkSettings(cluster, maps.Clone(given), "the nodes' "+configFile)
	if err != nil {
		return nil, err
	}
	stored.Fixed, stored.APINames = read.fixed(), provider.Keep(nil)
	o := &observation{blueprint: blueprint{settings: read, token: stored.Token, passwords: stored.Passwords},
		stored: stored, machines: s.machines, nodes: s.nodes, live: s.live}
	o.planCharts()
	leave(o.charts.text+o.charts.warning != "" || len(o.astray()) > 0, partPodNetwork)
	for _, m := range s.machines {
		if w := o.workOn(m); w.restarts() {
			return nil, fail.Hint(fmt.Errorf("bootstrap could not take over %s as it runs, and would %s", m.Name, restartReason(w)),
				"Restart %s there, and run this again.", unitOf(m.Node))
		}
	}
	return given, o.refuseMachines()
}

var (
	secretKey = regexp.MustCompile(`^etcd-s3-(access-key|secret-key|session-token)$|-extra-env$`)
	secretArg = regexp.MustCompile(`(?i)^[^=]*(password|secret|token|[-_]key)=`)
)

// secrets are the texts that must stay out of the configuration file.
func (f flags) secrets() (texts []string) {
	for key, items := range f {
		for _, text := range items {
			if secretKey.MatchString(key) || secretArg.MatchString(text) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// refuseKey takes a key's texts in the files, and those of them that have an effect.
func (m *machine) refuseKey(key string, given, effective []string) error {
	where := configFile
	for _, f := range m.settingFiles() {
		if alone, _ := readFlags([]file{f}); alone[key] != nil {
			where = f.path
		}
	}
	refuse := func(cause, hint string) error {
		return fail.Hint(fmt.Errorf("%s on %s sets %s, %s", where, m.Name, key, cause), "%s", hint)
	}
	const otherwise = "If the cluster needs it, reach the cluster with kube_config instead, which leaves its nodes to you."
	remove := "Take it out, and restart " + unitOf(m.Node) + " there. " + otherwise
	switch {
	case !isKnownKey(key):
		return refuse("which this bootstrap does not know", remove)
	case key == "node-ip" && !slices.Contains([]string{"", m.InternalAddress}, strings.Join(given, ",")):
		return refuse("and not to the one IPv4 address of its Node, "+m.InternalAddress, "bootstrap gives a node no other address. "+otherwise)
	case key == "node-name" && !slices.Contains([]string{"", m.Name}, strings.ToLower(strings.Join(given, ","))):
		return refuse("and not to the name of its Node", "Write node-name: "+m.Name+", and take with-node-id out if it is there.")
	case ownedKey(key) != "" && !slices.Contains(perNodeKeys, key) && len(effective) > 0:
		return refuse("which bootstrap does not support", remove)
	case slices.ContainsFunc(effective, config.LooksLikeReference):
		return refuse("to text that the configuration would take for a reference to a secret", remove)
	}
	return nil
}

// refuseEdits stops at a change that RKE2 has not read: nobody can tell whether it is wanted, and the next restart
// would bring it in unasked. started are the flags in the Node's annotation, or nil.
func (m *machine) refuseEdits(a adoptedNode, started flags) error {
	edited, what := slices.DeleteFunc(slices.Clone(m.seen["edited"]), isSettingFile), ""
	// The annotation tells an edit from a mere touch, except in the secrets that it masks.
	unsure := started == nil
	if started != nil {
		effective := started.effective(m.isServer(), a.Implied)
		for key, texts := range effective {
			if slices.Contains(texts, maskedArg) && a.Running[key] != nil {
				effective[key], unsure = a.Running[key], true
			}
		}
		if keys := effective.differingKeys(a.Running); len(keys) > 0 {
			edited, what = append(edited, "the settings in "+etcDir), ", in "+engine.List(keys)
		}
	}
	if unsure && what == "" {
		edited = m.seen["edited"]
	}
	if len(edited) == 0 {
		return nil
	}
	return fail.Hint(fmt.Errorf("RKE2 on %s has not read a change to %s%s", m.Name, engine.List(edited), what),
		"Restart %s there, so that it runs with what is on the disk. A changed setting can also be put back as it was.", unitOf(m.Node))
}
