package ingress

import (
	"context"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/selfsigned"
)

// Certgen plays the two jobs: "create" stores the webhook's certificate, and "patch" makes the API server trust it.
func Certgen(ctx context.Context, client kubernetes.Interface, args []string) error {
	var secret metav1.ObjectMeta
	flags := lenientFlags()
	flags.StringVar(&secret.Namespace, "namespace", "", "")
	flags.StringVar(&secret.Name, "secret-name", "", "")
	hosts, webhook := flags.StringSlice("host", nil, ""), flags.String("webhook-name", "", "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	var job func() error
	switch flags.Arg(0) {
	case "create":
		job = func() error { return createSecret(ctx, client, secret, *hosts) }
	case "patch":
		job = func() error { return patchWebhook(ctx, client, secret, *webhook) }
	default:
		return fmt.Errorf("unknown command %q", flags.Arg(0))
	}
	// The jobs start together. Waiting here is quicker than the kubelet's pause before a restart.
	return wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		err := job()
		if err != nil {
			log.Print(err)
		}
		return err == nil, nil
	})
}

func createSecret(ctx context.Context, client kubernetes.Interface, meta metav1.ObjectMeta, hosts []string) error {
	certificate, key, err := selfsigned.PEM("ingress-nginx-admission", hosts...)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"ca": certificate, "cert": certificate, "key": key}}
	if _, err := client.CoreV1().Secrets(meta.Namespace).Create(ctx, secret, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

func patchWebhook(ctx context.Context, client kubernetes.Interface, meta metav1.ObjectMeta, name string) error {
	secret, err := client.CoreV1().Secrets(meta.Namespace).Get(ctx, meta.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	configurations := client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	configuration, err := configurations.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for i := range configuration.Webhooks {
		configuration.Webhooks[i].ClientConfig.CABundle = secret.Data["ca"]
	}
	_, err = configurations.Update(ctx, configuration, metav1.UpdateOptions{})
	return err
}
