package kube

import (
	"bytes"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// This file has what a cluster holds of its old keys once its services run with new ones.

const (
	// rootCAMap gives the pods of each namespace the API's CA.
	rootCAMap = "kube-root-ca.crt"
	// clientCAsMap tells extension servers whose certificates to accept.
	clientCAsMap = "extension-apiserver-authentication"
	// secretsPage bounds the memory for Secrets, which may have a megabyte each.
	secretsPage = 50
)

// ForgetOldCAs ends when every namespace offers its pods ca, and extension servers no longer accept an earlier CA's clients.
func (c *Cluster) ForgetOldCAs(ctx context.Context, ca []byte) error {
	client, err := c.Clientset(ctx)
	if err != nil {
		return err
	}
	// The API servers only add to this one, and make it anew when it is gone.
	system := client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	err = Retry(ctx, step.DefaultTimeout, func() error { return unlessGone(system.Delete(ctx, clientCAsMap, metav1.DeleteOptions{})) })
	if err != nil {
		return err
	}
	if err := c.AwaitReady(ctx, step.DefaultTimeout, Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: metav1.NamespaceSystem, Name: clientCAsMap}); err != nil {
		return err
	}
	return Retry(ctx, step.DefaultTimeout, func() error { return requireRootCA(ctx, client, bytes.TrimSpace(ca)) })
}

func requireRootCA(ctx context.Context, client kubernetes.Interface, ca []byte) error {
	all, err := client.CoreV1().ConfigMaps(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + rootCAMap})
	if err != nil {
		return err
	}
	for _, offered := range all.Items {
		if !bytes.Contains([]byte(offered.Data[corev1.ServiceAccountRootCAKey]), ca) {
			return fail.Transient(fail.Hint(fmt.Errorf("waiting for the new CA in ConfigMap %s/%s", offered.Namespace, rootCAMap),
				"Check the log of kube-controller-manager."))
		}
	}
	return nil
}

// RenewTokenSecrets has Kubernetes fill every Secret with a service account's token again, and waits for that.
func (c *Cluster) RenewTokenSecrets(ctx context.Context) error {
	client, err := c.Clientset(ctx)
	if err != nil {
		return err
	}
	tokens := metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeServiceAccountToken)}
	emptied := []byte(`{"data": {"` + corev1.ServiceAccountTokenKey + `": null}}`)
	err = c.eachSecret(ctx, tokens, func(secret *corev1.Secret) error {
		if secret.Immutable != nil && *secret.Immutable {
			step.Warnf(ctx, "the token in Secret %s/%s no longer works, and it is immutable: create it again", secret.Namespace, secret.Name)
			return nil
		}
		_, err := client.CoreV1().Secrets(secret.Namespace).Patch(ctx, secret.Name, types.MergePatchType, emptied, metav1.PatchOptions{})
		return err
	})
	if err != nil {
		return err
	}
	return c.eachSecret(ctx, tokens, func(secret *corev1.Secret) error {
		if len(secret.Data[corev1.ServiceAccountTokenKey]) == 0 {
			return fail.Transient(fmt.Errorf("waiting for a token in Secret %s/%s", secret.Namespace, secret.Name))
		}
		return nil
	})
}

// RewriteSecrets has the API store every Secret again, under the key that it writes with now.
func (c *Cluster) RewriteSecrets(ctx context.Context) error {
	client, err := c.Clientset(ctx)
	if err != nil {
		return err
	}
	step.Status(ctx, "encrypting every Secret again")
	return c.eachSecret(ctx, metav1.ListOptions{}, func(secret *corev1.Secret) error {
		_, err := client.CoreV1().Secrets(secret.Namespace).Update(ctx, secret, metav1.UpdateOptions{})
		if err != nil {
			err = fmt.Errorf("encrypting Secret %s/%s again: %w", secret.Namespace, secret.Name, err)
		}
		return err
	})
}

// eachSecret passes over a Secret that is gone. After a transient error, such as a conflict, it lists them again
// and goes on with those that are left.
func (c *Cluster) eachSecret(ctx context.Context, options metav1.ListOptions, f func(*corev1.Secret) error) error {
	client, err := c.Clientset(ctx)
	if err != nil {
		return err
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = secretsPage, 1
	done := map[types.UID]bool{}
	return Retry(ctx, step.DefaultTimeout, func() error {
		err := pages.EachListItem(ctx, options, func(item runtime.Object) error {
			secret := item.(*corev1.Secret)
			if done[secret.UID] {
				return nil
			}
			err := unlessGone(f(secret))
			done[secret.UID] = err == nil
			return err
		})
		if apierrors.IsResourceExpired(err) {
			return fail.Transient(err)
		}
		return err
	})
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
