package rke

import (
	"testing"

	"github.com/rancher/rke/services"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

func TestRKEsOwnLinesGoToTheLogAndOnlyItsPhaseToTheStatus(t *testing.T) {
	said := map[step.EventType][]string{}
	l := &logger{ctx: step.WithSink(t.Context(), func(e step.Event) { said[e.Type] = append(said[e.Type], e.Message) })}
	l.Infof("[%s] Building up etcd plane..", services.ETCDRole)
	l.Infof("[healthcheck] service [%s] on host [%s] is healthy", "kubelet", "10.0.1.5")
	require.Equal(t, map[step.EventType][]string{
		step.EventLog:    {"[etcd] Building up etcd plane..", "[healthcheck] service [kubelet] on host [10.0.1.5] is healthy"},
		step.EventStatus: {"starting etcd"},
	}, said)
}
