package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/engine"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host/floating"
)

// awaitBoot waits until a node answers, is not shutting down, and has left the boot with the id ended, if there is one.
func awaitBoot(ctx context.Context, node host.Node, limit time.Duration, ended string) (boot host.Boot, _ error) {
	err := kube.Retry(ctx, limit, func() (err error) {
		boot, err = host.ReadBoot(ctx, node)
		_, changedKey := errors.AsType[*ssh.HostKeyError](err)
		switch {
		case changedKey:
			return err
		case err != nil: // a machine that is half up or down may also refuse the login, or sudo
			return notBack(node, "to answer: "+err.Error())
		case boot.Ending:
			return notBack(node, "to shut down")
		case boot.ID == ended: // the request was lost with its connection
			if err := host.Reboot(ctx, node, ended); !fail.IsTransient(err) && errors.As(err, new(*ssh.ExitError)) {
				return err
			}
			return notBack(node, "to shut down")
		}
		return nil
	})
	return boot, err
}

func notBack(node host.Node, what string) error {
	return fail.Transient(fail.Hint(fmt.Errorf("waiting for %s %s", node.Name, what),
		"No further node was touched. Look at its console, and run the same command again when it is repaired. "+
			"If it is gone for good, use `bootstrap node replace %s`.", node.Name))
}

// awaitHealth waits for all that runs on the node itself.
func (m maintenance) awaitHealth(ctx context.Context, seen upkeep) error {
	var boot host.Boot
	err := kube.Retry(ctx, step.DefaultTimeout, func() (err error) {
		if boot, err = host.ReadBoot(ctx, m.node, m.cluster.Traits().Traces.Units...); err != nil {
			return err
		}
		if len(boot.Starting) > 0 {
			return notBack(m.node, "to start "+boot.Starting[0])
		}
		if err := floating.StandBy(ctx, m.node); err != nil {
			return err
		}
		return m.requireServices(ctx)
	})
	if err != nil {
		return err
	}
	ended := seen.record.Ended[m.node.Name]
	if err := m.roll.AwaitNode(ctx, seen.live.Name, "", func(live corev1.Node) bool { return reportsFrom(live, boot, ended) }); err != nil {
		return err
	}
	own := func(ctx context.Context) ([]corev1.Pod, error) { return m.roll.API.PodsOn(ctx, seen.live.Name) }
	if err := m.awaitPods(ctx, seen, boot.Began, own); err != nil {
		return err
	}
	return kube.Retry(ctx, step.DefaultTimeout, func() error {
		service, err := m.roll.API.StaleEndpoint(ctx, seen.live.Name)
		if service != "" {
			return notBack(m.node, "to get the traffic of the Service "+service)
		}
		return err
	})
}

// requireServices asks the node's own etcd member and API server.
func (m maintenance) requireServices(ctx context.Context) error {
	members, err := m.roll.Members(ctx, m.node.Name)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(members, func(e engine.EtcdMember) bool { return e.Node == m.node.Name && !e.Healthy }); i >= 0 {
		return notBack(m.node, "to have a healthy etcd member: "+members[i].Problem)
	}
	if !m.node.Has(config.RoleControlPlane) {
		return nil
	}
	if err := m.cluster.AskReady(ctx, m.node); err != nil {
		return notBack(m.node, "to have a ready API server: "+err.Error())
	}
	return nil
}

// reportsFrom tells whether a Node's status is from this boot. A kubelet in a container may see another boot id than
// the machine's, but it reports as soon as it starts.
func reportsFrom(live corev1.Node, boot host.Boot, ended string) bool {
	id := live.Status.NodeInfo.BootID
	return id == boot.ID || (ended == "" || id != ended) && slices.ContainsFunc(live.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && !c.LastHeartbeatTime.Time.Before(boot.Began)
	})
}

// awaitPods waits for the controllers that were sound before, as far as list has their pods.
func (m maintenance) awaitPods(ctx context.Context, seen upkeep, booted time.Time, list func(context.Context) ([]corev1.Pod, error)) error {
	return kube.Retry(ctx, step.DefaultTimeout, func() error {
		pods, err := list(ctx)
		if name := kube.UnreadyPod(pods, seen.record.Controllers, seen.live.Name, booted); name != "" {
			return fail.Transient(fail.Hint(fmt.Errorf("waiting for the pod %s to be ready", name),
				"No further node was touched. Repair that workload or scale it down, and run the same command again."))
		}
		return err
	})
}
