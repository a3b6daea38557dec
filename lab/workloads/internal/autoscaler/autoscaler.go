// Package autoscaler stands in for the DNS autoscaler in its linear mode, counting nodes only.
package autoscaler

import (
	"context"
	"encoding/json"
	"log"
	"math"
	"path"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/serve"
)

type linear struct {
	NodesPerReplica           float64
	Min                       int32
	PreventSinglePointFailure bool
}

func (l linear) replicas(nodes int) int32 {
	replicas := max(l.Min, 1)
	if l.NodesPerReplica > 0 {
		replicas = max(replicas, int32(math.Ceil(float64(nodes)/l.NodesPerReplica)))
	}
	if l.PreventSinglePointFailure && nodes > 1 {
		replicas = max(replicas, 2)
	}
	return replicas
}

// Run scales the target Deployment with the number of nodes.
func Run(ctx context.Context, client kubernetes.Interface, args []string) error {
	flags := pflag.NewFlagSet("autoscaler", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	namespace, target := flags.String("namespace", "", ""), flags.String("target", "", "")
	labels, text := flags.String("nodelabels", "", ""), flags.String("default-params", "{}", "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	var params struct{ Linear linear }
	if err := json.Unmarshal([]byte(*text), &params); err != nil {
		return err
	}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: *labels})
		if err == nil {
			err = scale(ctx, client, *namespace, path.Base(*target), params.Linear.replicas(len(nodes.Items)))
		}
		if err != nil {
			log.Print(err)
		}
	}, 10*time.Second)
	return serve.All(ctx, serve.Health(":8080"))
}

func scale(ctx context.Context, client kubernetes.Interface, namespace, name string, replicas int32) error {
	deployments := client.AppsV1().Deployments(namespace)
	current, err := deployments.GetScale(ctx, name, metav1.GetOptions{})
	if err != nil || current.Spec.Replicas == replicas {
		return err
	}
	current.Spec.Replicas = replicas
	_, err = deployments.UpdateScale(ctx, name, current, metav1.UpdateOptions{})
	return err
}
