// Command standin plays the images that cannot be had in the lab. The image's name picks the part.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path"
	"strings"
	"syscall"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/autoscaler"
	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/backupsim"
	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/canal"
	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/ingress"
	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/metrics"
	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/rancher"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	err := run(ctx, os.Getenv("IMAGE"), os.Args[1:])
	stop()
	if err != nil && !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func run(ctx context.Context, image string, args []string) error {
	log.Printf("a stand-in for %s", image)
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	config.QPS = -1
	client := kubernetes.NewForConfigOrDie(config)

	repository, tag, _ := strings.Cut(image, ":")
	switch strings.TrimPrefix(path.Base(repository), "mirrored-") {
	case "calico-node", "hardened-calico":
		return canal.Run(ctx, client, os.Getenv("NODENAME"))
	case "calico-kube-controllers":
		<-ctx.Done() // it serves network policy, which the lab has none of
		return nil
	case "cluster-proportional-autoscaler":
		return autoscaler.Run(ctx, client, args)
	case "metrics-server":
		return metrics.Run(ctx)
	case "nginx-ingress-controller":
		return ingress.Run(ctx, client, tag, args)
	case "ingress-nginx-kube-webhook-certgen":
		return ingress.Certgen(ctx, client, args)
	case "rancher":
		return rancher.Run(ctx, dynamic.NewForConfigOrDie(config), tag, args)
	case "rancher-webhook":
		return rancher.RunWebhook(ctx, client, dynamic.NewForConfigOrDie(config), tag)
	case "rancher-agent":
		return rancher.RunAgent(ctx, client)
	case "backup-restore-operator":
		return backupsim.RunInPod(ctx, config)
	case "kuberlr-kubectl":
		return backupsim.PatchAccount(ctx, client, args)
	}
	return fmt.Errorf("nothing here plays the image %q", image)
}
