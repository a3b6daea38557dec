package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
)

// Errors are matched by text where they have no type: the API reports a webhook's failure in prose,
// and Helm flattens what it gets.
var (
	deniedText        = regexp.MustCompile(webhookDenialText.String() + `|ValidatingAdmissionPolicy '[^']*' .*denied request`)
	webhookDenialText = regexp.MustCompile(`admission webhook "[^"]*" denied the request`)
	webhookText       = regexp.MustCompile(`failed calling webhook|conversion webhook for .* failed`)
	timeoutText       = regexp.MustCompile(`(?i)deadline exceeded|i/o timeout|timed out|Timeout exceeded|no route to host`)
	serverText        = regexp.MustCompile(`etcdserver: (leader changed|request timed out|no leader|too many requests)|apiserver is shutting down|` +
		`rpc error: code = Unavailable|the object has been modified|currently unable to handle the request|` +
		`has received too many requests|Too many requests, please try again|because it is being terminated`)
	networkText = lazy.Regexp(`(?i)connection (refused|reset|timed out)|broken pipe|i/o timeout|TLS handshake timeout|` +
		`no route to host|network is unreachable|use of closed network connection|http2: (client connection|server sent GOAWAY)|` +
		`server closed idle connection|(": |error: )(unexpected )?EOF`)
)

// Classify marks an error of the Kubernetes API as transient if it passes by itself, and adds the
// next action where one is known. It returns nil for nil.
func Classify(err error) error {
	if err == nil || fail.IsTransient(err) || fail.HintOf(err) != "" || errors.Is(err, context.Canceled) {
		return err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch text := err.Error(); {
	case deniedText.MatchString(text), apierrors.IsInvalid(err):
		return err
	case webhookText.MatchString(text) && timeoutText.MatchString(text):
		return fail.Transient(fail.Hint(err, "The API server cannot reach the webhook's pod. Check the pod network: "+
			"the overlay's port between the nodes (UDP 8472 for Canal and Flannel), and firewalls between the control plane and the pods."))
	case webhookText.MatchString(text):
		return fail.Transient(fail.Hint(err, "Check that the webhook's pods run and are ready, or delete its configuration if they are gone for good."))
	case apierrors.IsUnauthorized(err):
		return fail.Hint(err, "The cluster refuses the credentials. Renew them; a kubeconfig with an exec plugin renews its own.")
	case untrusted:
		return fail.Hint(err, "Check the address and the CA certificate given for this cluster. If it was rebuilt, fetch its new kubeconfig.")
	case passes(err):
		return fail.Transient(err)
	}
	return err
}

// ClassifyOr is Classify with a next action for an error that neither passes nor has one.
func ClassifyOr(err error, hint string) error {
	if err = Classify(err); fail.IsTransient(err) || fail.HintOf(err) != "" {
		return err
	}
	return fail.Hint(err, "%s", hint)
}

func passes(err error) bool {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err) || apierrors.IsServiceUnavailable(err) ||
			apierrors.IsServerTimeout(err) || apierrors.IsTimeout(err) ||
			apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) ||
			apierrors.IsInternalError(err) && (apierrors.IsUnexpectedServerError(err) || passesByText(err))
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	return passesByText(err)
}

func passesByText(err error) bool {
	return serverText.MatchString(err.Error()) || networkText().MatchString(err.Error())
}

// IsWebhookDown reports whether the API could not get an answer from a webhook.
func IsWebhookDown(err error) bool { return err != nil && webhookText.MatchString(err.Error()) }
