package rke

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/rancher/rke/cluster"
	"github.com/rancher/rke/cmd"
	"github.com/rancher/rke/hosts"
	"github.com/rancher/rke/log"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/parallel"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// oneRun keeps clusters apart: most of what RKE says goes to one global logger.
var oneRun sync.Mutex

// A session is one call into RKE, on a scratch copy of the state because RKE rewrites its file in place.
type session struct {
	*Engine
	members []member
	flags   cluster.ExternalFlags
	dialers hosts.DialersOptions
	// templates replace some of RKE's, under the names and in the form that it takes.
	templates map[string]any
}

// withSession runs f and returns as soon as ctx ends. Much of RKE ignores cancellation, so what it has left running
// is cut off from the nodes instead.
func (e *Engine) withSession(ctx context.Context, stored *cluster.FullState, members []member, f func(context.Context, *session) error) error {
	if !oneRun.TryLock() {
		step.Status(ctx, "waiting for RKE to finish another cluster")
		oneRun.Lock()
	}
	defer oneRun.Unlock()
	if err := loadWholeTable(); err != nil {
		return err
	}
	scratch, remove, err := e.State.Scratch()
	if err != nil {
		return err
	}
	defer remove()

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	logger := &logger{ctx: ctx, stop: stop}
	defer logger.captureGlobal()()
	links := &links{ctx: ctx, members: members}
	// Our preflight checks the ports from the host network, which is quicker and sees what a firewall does to the real services.
	const disablePortCheck = true
	s := &session{Engine: e, members: members, dialers: hosts.GetDialerOptions(links.docker, links.local, links.api),
		flags: cluster.GetExternalFlags(false, false, disablePortCheck, false, "", filepath.Join(scratch, "cluster.yml"))}
	if stored == nil {
		// An empty file means a new cluster. With no file at all, RKE would search every node for one from before 2019.
		err = os.WriteFile(s.statePath(), nil, 0o600)
	} else {
		err = stored.WriteStateFile(ctx, s.statePath())
	}
	if err != nil {
		return err
	}

	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("RKE crashed: %v", cause)
			}
		}()
		done <- f(log.SetLogger(ctx, logger), s)
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-done:
		return links.explain(err)
	}
}

// connect returns RKE's own view of the cluster that the desired half describes, with a connection to each node's Docker.
func (s *session) connect(ctx context.Context, state *cluster.FullState, dialers hosts.DialersOptions) (*cluster.Cluster, error) {
	desired := state.DesiredState
	c, err := cluster.InitClusterObject(ctx, desired.RancherKubernetesEngineConfig.DeepCopy(), s.flags, desired.EncryptionConfig)
	if err != nil {
		return nil, err
	}
	if err := c.SetupDialers(ctx, dialers); err != nil {
		return nil, err
	}
	if err := c.TunnelHosts(ctx, s.flags); err != nil {
		return nil, err
	}
	return c, cluster.SetUpAuthentication(ctx, c, nil, state)
}

func (k *Kubernetes) up(ctx context.Context, o *Observation) error {
	if err := k.runRKE(ctx, o); err != nil {
		return err
	}
	defer step.BeginLap(ctx, "nodes, system pods and DNS become ready")
	return k.publish(ctx, k.API)
}

func (k *Kubernetes) runRKE(ctx context.Context, o *Observation) error {
	members := o.members()
	if o.stored != nil && !built(o.stored) && !o.halfBuilt() {
		if err := clearCertificates(ctx, members); err != nil {
			return err
		}
	}
	err := k.withSession(ctx, o.stored, members, func(ctx context.Context, s *session) (err error) {
		if s.templates, err = templateOverrides(o.wanted); err != nil {
			return err
		}
		step.BeginLap(ctx, "keys")
		if err := cmd.ClusterInit(ctx, o.wanted.DeepCopy(), s.dialers, s.flags); err != nil {
			return err
		}
		// Every key exists now, and no node has seen one. ClusterUp makes no other, so a failure leaves nothing more to save.
		if err := s.keep(ctx); err != nil {
			return err
		}
		if err := s.grow(ctx, o); err != nil {
			return err
		}
		build := s.clusterUp
		if o.blank() {
			shortcut := func(ctx context.Context) error { return s.buildFirst(ctx, k.API) }
			build = func(ctx context.Context) error { return withFallback(ctx, shortcut, s.clusterUp) }
		} else {
			s.dialers.K8sWrapTransport = deferringStateSecret(s.dialers.K8sWrapTransport)
		}
		if err := build(ctx); err != nil {
			return err
		}
		return s.keep(ctx)
	})
	if err != nil && !errors.Is(err, context.Canceled) && fail.HintOf(err) == "" {
		return fail.Hint(fmt.Errorf("RKE: %w", err), "Nothing was undone. Fix the cause and run `bootstrap up` again.")
	}
	return err
}

// clearCertificates removes what a run cut off before etcd may have left. RKE overwrites no file on a first build,
// and the nodes or names may have changed since. The checks have shown that these files are ours.
func clearCertificates(ctx context.Context, members []member) error {
	return parallel.EachDo(ctx, members, func(ctx context.Context, m member) error {
		_, err := m.SSH.Run(ctx, ssh.Command{Script: "rm -f /etc/kubernetes/ssl/kube-apiserver* /etc/kubernetes/ssl/kube-etcd-*", Root: true})
		return err
	})
}
