package rke

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rancher/rke/cluster"
	v3 "github.com/rancher/rke/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// parseCopy reads the state of the cluster with this CA, or one from before or after a rekey, without its SSH settings.
func parseCopy(ctx context.Context, text, ca []byte) (*stateCopy, error) {
	parsed, err := parseState(ctx, text)
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(identityOf(caOf(parsed)), identityOf(ca)) {
		return nil, errors.New("the state in the cluster has another CA than the node")
	}
	dropRunSettings(parsed)
	return &stateCopy{lineageOf(text), parsed}, nil
}

// dropRunSettings takes out what was only for one run of RKE, on one machine.
func dropRunSettings(stored *cluster.FullState) {
	for _, half := range []cluster.State{stored.DesiredState, stored.CurrentState} {
		if settings := half.RancherKubernetesEngineConfig; settings != nil {
			settings.BastionHost, settings.SSHKeyPath, settings.SSHCertPath, settings.SSHAgentAuth = v3.BastionHost{}, "", "", false
			settings.RotateCertificates, settings.RotateEncryptionKey, settings.Restore = nil, false, v3.RestoreConfig{}
			for i := range settings.Nodes {
				node := &settings.Nodes[i]
				node.SSHKey, node.SSHKeyPath, node.SSHCert, node.SSHCertPath = "", "", "", ""
			}
		}
	}
}

// copyOn returns nil if the node has no usable copy.
func copyOn(ctx context.Context, node host.Node, ca []byte) *stateCopy {
	result, err := node.SSH.Run(ctx, ssh.Command{Root: true, Script: "cat " + nodeCopy})
	if err != nil {
		return nil
	}
	found, _ := parseCopy(ctx, result.Stdout, ca)
	return found
}

// revisionScript prints the revision of the node's copy, which is the file's first key.
const revisionScript = `[ ! -f ` + nodeCopy + ` ] || sed -n '2s/.*"bootstrapRevision": \([0-9]*\).*/revision \1/p' ` + nodeCopy + "\n"

// newest picks among the Secret and the other copies, of which the first wins a tie. Any may be nil.
//
// Every change of ours is on the nodes before it is made, so the highest revision knows most. RKE rewrites the Secret in
// the middle of each run, without a revision, and that shares a half with the copy that announced the run, or is
// among the runs that a later copy has abandoned. Any other Secret comes from a run that announced nothing, such as one of the rke command.
func newest(secret *stateCopy, others ...*stateCopy) *stateCopy {
	var best *stateCopy
	for _, other := range append(others, secret) {
		if other != nil && (best == nil || other.Revision > best.Revision) {
			best = other
		}
	}
	if secret == nil || secret.Revision != 0 || slices.Contains(best.Abandoned, digestOf(secret.DesiredState)) ||
		sameHalf(secret.DesiredState, best.DesiredState) || sameHalf(secret.CurrentState, best.CurrentState) {
		return best
	}
	return &stateCopy{lineage{Revision: best.Revision + 1}, secret.FullState}
}

func sameHalf(a, b cluster.State) bool { return digestOf(a) == digestOf(b) }

// digestOf covers what reaches the nodes.
func digestOf(half cluster.State) string {
	settings := half.RancherKubernetesEngineConfig
	if settings == nil {
		return ""
	}
	certificates := map[string]string{}
	for name := range certificatesIn(half.CertificatesBundle) {
		certificates[name] = half.CertificatesBundle[name].CertificatePEM
	}
	// Maps are printed in the order of their keys.
	return kube.Digest(fmt.Sprint(half.EncryptionConfig, nodesOf(settings), flatten(settings), certificates))
}

// Compare implements engine.Driver.
func (e *Engine) Compare(ctx context.Context, api *kube.Cluster) (compared engine.Comparison, err error) {
	text, _, err := e.State.Read(StateFile)
	if err != nil {
		return compared, err
	}
	stored, err := e.peek(ctx)
	if stored == nil {
		return compared, err
	}
	ours := &stateCopy{lineageOf(text), stored}
	secret, onNode := e.otherCopies(ctx, api, ours)
	best := newest(secret, ours, onNode)
	if best != ours {
		if err := e.checkNothingLost(ours, best); err != nil {
			return compared, err
		}
		compared.Changed = !sameHalf(ours.DesiredState, best.DesiredState) || !sameHalf(ours.CurrentState, best.CurrentState)
		if compared.Current, err = best.text(); err != nil {
			return compared, err
		}
	}
	if recorded, err := e.withKeptNames(ctx, best); err != nil {
		return compared, err
	} else if recorded != nil {
		compared.Current = recorded
	}
	compared.Version = e.versionReached(ctx, best.FullState)
	return compared, nil
}

// otherCopies fetches only what may differ from ours. What cannot be read is nil: the API may be what is to be repaired.
func (e *Engine) otherCopies(ctx context.Context, api *kube.Cluster, ours *stateCopy) (secret, onNode *stateCopy) {
	ca := caOf(ours.FullState)
	_ = parallel.Together(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, provider.AnswerTime)
		defer cancel()
		found, _ := api.Secret(ctx, metav1.NamespaceSystem, cluster.FullStateSecretName)
		if found != nil && (ours.Revision == 0 || lineageOf(found.Data[cluster.FullStateSecretName]).Revision != ours.Revision) {
			secret, _ = parseCopy(ctx, found.Data[cluster.FullStateSecretName], ca)
		}
		return nil
	}, func(ctx context.Context) error {
		nodes := e.WithRole(config.RoleControlPlane)
		revisions, _ := parallel.Each(ctx, nodes, func(ctx context.Context, node host.Node) (int64, error) {
			seen, err := node.RunBatched(ctx, ssh.Command{Script: revisionScript})
			return seen.Int("revision"), err
		})
		if highest := slices.Max(append(revisions, 0)); highest > ours.Revision {
			onNode = copyOn(ctx, nodes[slices.Index(revisions, highest)], ca)
		}
		return nil
	})
	return secret, onNode
}

// checkNothingLost finds the one thing that a run can make and that cannot be made again.
func (e *Engine) checkNothingLost(ours, theirs *stateCopy) error {
	key := ours.DesiredState.EncryptionConfig
	if key == "" || key == theirs.DesiredState.EncryptionConfig || key == ours.CurrentState.EncryptionConfig {
		return nil
	}
	return fail.Hint(fmt.Errorf("the cluster was changed from elsewhere, and %s holds a key for Secrets that the cluster's state lacks, from a run that did not finish",
		e.State.Path(StateFile)), "Keep a copy of that file, since Secrets may be encrypted with the key. Then run `bootstrap state pull`.")
}

// versionReached counts a version from when a node runs it, and not from when a run set out for it.
func (e *Engine) versionReached(ctx context.Context, stored *cluster.FullState) (version string) {
	begun := stored.DesiredState.RancherKubernetesEngineConfig
	if built(stored) {
		version = stored.CurrentState.RancherKubernetesEngineConfig.Version
	}
	if version == begun.Version {
		return version
	}
	running, err := parallel.Each(ctx, e.Nodes, func(ctx context.Context, node host.Node) (bool, error) {
		seen, err := inspect(ctx, member{Node: node})
		return slices.ContainsFunc(slices.Collect(maps.Values(seen.containers)), func(c container) bool { return c.image == begun.SystemImages.Kubernetes }), err
	})
	// A node that cannot be asked may have it, and must not be taken back.
	if err != nil || len(e.Nodes) < len(begun.Nodes) || slices.Contains(running, true) {
		return begun.Version
	}
	return version
}

// Unfinished returns what a run that was cut off has left to do, which the next run of RKE does in any case.
func (e *Engine) Unfinished(ctx context.Context) ([]step.Change, error) {
	stored, err := e.loadBuilt(ctx)
	if err != nil {
		return nil, err
	}
	return settingsChanges(stored.CurrentState.RancherKubernetesEngineConfig, stored.DesiredState.RancherKubernetesEngineConfig), nil
}
