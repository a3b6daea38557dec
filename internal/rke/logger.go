package rke

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sirupsen/logrus"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// phases has what the status says once RKE has begun one of its messages with these words.
var phases = []struct{ words, status string }{
	{"Initiating Kubernetes cluster", "making the cluster's certificates"},
	{"[dialer]", "connecting to Docker on the nodes"},
	{"[certificates] Deploying", "copying certificates to the nodes"},
	{"Pre-pulling", "pulling images"},
	{"[etcd] Building up", "starting etcd"},
	{"[etcd] Restarting", "restarting etcd"},
	{"[etcd] Restoring", "restoring etcd"},
	{"[etcd] Running snapshot", "taking a snapshot of etcd"},
	{"[add/etcd] Adding", "adding a member to etcd"},
	{"[remove/etcd] Removing", "removing a member from etcd"},
	{"[controlplane] Building up", "starting the control plane"},
	{"[controlplane] Restarting", "restarting the control plane"},
	{"[controlplane] Processing", "updating the control plane, one node at a time"},
	{"[authz]", "creating roles"},
	{"[state] Saving", "saving RKE's state in the cluster"},
	{"[worker] Building up", "starting kubelet and kube-proxy"},
	{"[worker] Restarting", "restarting kubelet and kube-proxy"},
	{"[worker] Upgrading", "updating kubelet and kube-proxy"},
	{"[sync] Syncing", "setting the nodes' labels and taints"},
	{"[network] Setting up", "deploying the pod network"},
	{"[dns] Setting up", "deploying DNS"},
	{"[addons] Setting up", "deploying RKE's add-ons"},
	{"[ingress] Setting up", "deploying the ingress controller"},
	{"[hosts] Deleting", "taking a node out of the cluster"},
	{"[hosts] Cleaning up", "cleaning a node"},
	{"Rotating Kubernetes cluster certificates", "renewing certificates"},
	{"Rewriting cluster secrets", "encrypting the Secrets again"},
}

// A logger writes what RKE says to the log, and keeps the step's status at RKE's phase.
type logger struct {
	ctx  context.Context
	stop context.CancelCauseFunc
}

// Debugf drops the message: RKE's debug output holds keys.
func (*logger) Debugf(string, ...any) {}

func (l *logger) Infof(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	step.Logf(l.ctx, "%s", message)
	for _, phase := range phases {
		if strings.HasPrefix(message, phase.words) {
			step.Status(l.ctx, "%s", phase.status)
		}
	}
}

func (l *logger) Warnf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	step.Logf(l.ctx, "RKE warns: %s", message)
	// RKE is about to drop this node from its lists and build the cluster without it.
	if strings.HasPrefix(format, "Failed to set up SSH tunneling") {
		l.stop(fail.Transient(fmt.Errorf("lost a node: %s", message)))
	}
}

func (*logger) Levels() []logrus.Level { return logrus.AllLevels[:logrus.InfoLevel+1] }

func (l *logger) Fire(entry *logrus.Entry) error {
	step.Logf(l.ctx, "%s", entry.Message)
	return nil
}

// captureGlobal sends RKE's global logger here until the returned function is called.
func (l *logger) captureGlobal() (release func()) {
	hooks := logrus.LevelHooks{}
	hooks.Add(l)
	previous := logrus.StandardLogger().ReplaceHooks(hooks)
	return func() { logrus.StandardLogger().ReplaceHooks(previous) }
}

func silenceGlobalLogger() { logrus.SetOutput(io.Discard) }
