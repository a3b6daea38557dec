package rke

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/pki"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

//go:embed restore.sh
var restoreScript string

// CAIn returns the Kubernetes CA in the text of an RKE state, after checking that the state is whole.
func CAIn(ctx context.Context, stateText []byte) ([]byte, error) {
	stored, err := parseState(ctx, stateText)
	if err != nil {
		return nil, err
	}
	return []byte(stored.DesiredState.CertificatesBundle[pki.CACertName].CertificatePEM), nil
}

// A Restoration rebuilds the cluster around a snapshot, on the configured nodes, whatever their addresses.
// To RKE it is a first build whose keys and etcd data happen to be there already.
type Restoration struct {
	*Kubernetes
	// StateText is RKE's state from the backup, and Snapshot the path of its etcd data.
	StateText []byte
	Snapshot  string
	Raw       bool
}

// Check refuses settings that the restored data cannot live under.
func (r Restoration) Check(ctx context.Context) error {
	old, o, err := r.plan(ctx)
	if err != nil {
		return err
	}
	return errors.Join(refuseFixedSettings(old.DesiredState.RancherKubernetesEngineConfig, o.wanted)...)
}

func (r Restoration) plan(ctx context.Context) (old *cluster.FullState, o *Observation, err error) {
	if old, err = parseState(ctx, r.StateText); err != nil {
		return nil, nil, err
	}
	members, err := r.members(ctx, old)
	if err != nil {
		return nil, nil, err
	}
	o = &Observation{stored: &cluster.FullState{DesiredState: old.DesiredState}}
	for _, m := range members {
		o.machines = append(o.machines, machine{member: m, etcdData: m.has(config.RoleEtcd)})
	}
	o.wanted, err = r.wantedSettings(ctx, old, members, r.SANs)
	o.stored.DesiredState.RancherKubernetesEngineConfig = o.wanted
	return old, o, err
}

// Run wipes the nodes, which must have Docker and be clean or ours. Until it has ended, `up` refuses.
func (r Restoration) Run(ctx context.Context) error {
	_, o, err := r.plan(ctx)
	if err != nil {
		return err
	}
	etcd := slices.DeleteFunc(slices.Clone(o.machines), func(m machine) bool { return !m.etcdData })
	// The upload can fail or take long, so it comes before anything is stopped.
	if err := eachDo(ctx, etcd, r.upload); err != nil {
		return err
	}
	if err := r.State.Write(state.Restoring, []byte("A restore has begun and not ended.\n")); err != nil {
		return err
	}
	if err := r.save(o.stored); err != nil {
		return err
	}
	step.Status(ctx, "taking Kubernetes off the nodes")
	if err := eachDo(ctx, o.machines, func(ctx context.Context, m machine) error { return wipe(ctx, m.Node, nil) }); err != nil {
		return err
	}
	step.Status(ctx, "restoring etcd's data")
	if err := eachDo(ctx, etcd, func(ctx context.Context, m machine) error { return r.seed(ctx, m, etcd, o.wanted.Services.Etcd.Image) }); err != nil {
		return err
	}
	if err := r.up(ctx, o); err != nil {
		return err
	}
	if err := r.forgetOldNodes(ctx, o.machines); err != nil {
		return err
	}
	return r.State.Remove(state.Restoring)
}

func (r Restoration) upload(ctx context.Context, m machine) error {
	file, err := os.Open(r.Snapshot)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return m.SSH.Upload(ctx, ssh.Upload{Path: snapshotFile, Mode: 0o600, Root: true, Content: file, Size: info.Size(),
		Progress: func(sent int64) { step.Progress(ctx, "uploading the snapshot to "+m.Name, sent, info.Size()) }})
}

func (r Restoration) seed(ctx context.Context, m machine, all []machine, image string) error {
	var members []string
	for _, other := range all {
		members = append(members, other.etcdName()+"="+peerURL(other.spec.InternalAddress))
	}
	_, err := m.SSH.Run(ctx, ssh.Command{Script: restoreScript, Root: true, Env: map[string]string{
		"file": snapshotFile, "image": image, "raw": strconv.FormatBool(r.Raw),
		"name": m.etcdName(), "peer": peerURL(m.spec.InternalAddress), "members": strings.Join(members, ","),
	}})
	if err != nil {
		return fmt.Errorf("restoring etcd's data on %s: %w", m.Name, err)
	}
	return nil
}

func (m member) etcdName() string { return "etcd-" + m.spec.HostnameOverride }

func peerURL(address string) string { return "https://" + address + ":2380" }

// forgetOldNodes deletes the Nodes that came with the snapshot, so that their pods start on the new ones.
func (r Restoration) forgetOldNodes(ctx context.Context, machines []machine) error {
	clients, err := r.API.Clientset(ctx)
	if err != nil {
		return err
	}
	nodes, err := clients.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return kube.Classify(err)
	}
	return eachDo(ctx, nodes.Items, func(ctx context.Context, node corev1.Node) error {
		if slices.ContainsFunc(machines, func(m machine) bool { return m.is(node) }) {
			return nil
		}
		return r.API.ForgetNode(ctx, node.Name)
	})
}
