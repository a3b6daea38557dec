package engine

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/provider"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// A Rekeyer is a Driver that can replace all of a cluster's keys and keep its Identity. The first three methods are called
// in their order. Each can be cut off and repeated, and none is called again once the next has begun.
type Rekeyer interface {
	// NewKeys makes keys and stores them. No node gets any.
	NewKeys(ctx context.Context) error
	// SwitchKeys puts the new CAs, service-account key and token in the place of the old, and restarts every service.
	// It ends when the API answers to the new Credentials.
	SwitchKeys(ctx context.Context) error
	// ReplaceSecretsKey ends with every Secret under a new key. Pods and their webhooks work again by then.
	ReplaceSecretsKey(ctx context.Context, api *kube.Cluster) error

	// KeysReplaced names what SwitchKeys replaces, and says why ReplaceSecretsKey will do nothing, or "".
	KeysReplaced(ctx context.Context) (keys, keepsSecretsKey string, err error)
	// RekeyedIn says from when the keys in the text of a StateFile are. It is zero for a cluster's first.
	RekeyedIn(ctx context.Context, stateText []byte) time.Time
}

// RekeyedAt says from when the stored keys are. It is zero for a cluster's first, and for a state that is missing or damaged.
func (e *Engine) RekeyedAt(ctx context.Context) time.Time {
	driver, can := e.Driver.(Rekeyer)
	text, found, _ := e.State.Read(e.Traits().StateFile)
	if !can || !found {
		return time.Time{}
	}
	return driver.RekeyedIn(ctx, text)
}

// ErrRekeying is the refusal of everything else while the nodes may hold two sets of keys.
var ErrRekeying = fail.Hint(errors.New("a rekey has begun and not ended"),
	"Unless it is still running, run `bootstrap rekey` again in the folder that began it. "+
		"If that cannot finish, restore the backup whose name ends in before-rekey.tar.gz.age.")

// NewCATemplate is for a CA from a rekey. It lasts as long as the engines' own, and starts early, for nodes whose clocks run behind.
func NewCATemplate(subject pkix.Name, now time.Time) *x509.Certificate {
	return &x509.Certificate{Subject: subject, NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(10, 0, 0),
		KeyUsage: x509.KeyUsageKeyEncipherment | x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		IsCA:     true, BasicConstraintsValid: true}
}

// APIOn reaches the API server of one node, and no other.
func APIOn(node host.Node, credentials rest.TLSClientConfig) *kube.Cluster {
	return kube.New(func(context.Context) (*rest.Config, error) {
		return Machines{Nodes: []host.Node{node}}.RESTConfigWith(credentials), nil
	})
}

// AwaitAPIOn waits until the API server of one node is ready, and takes these credentials.
func AwaitAPIOn(ctx context.Context, node host.Node, credentials rest.TLSClientConfig) error {
	api := APIOn(node, credentials)
	return kube.Retry(ctx, step.DefaultTimeout, func() error {
		ctx, cancel := context.WithTimeout(ctx, provider.AnswerTime)
		defer cancel()
		client, err := api.Clientset(ctx)
		if err != nil {
			return err
		}
		// Until it has restarted, it refuses the credentials or shows another certificate.
		if err := client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return fail.Transient(fmt.Errorf("waiting for the API server on %s: %.200s", node.Name, err.Error()))
		}
		return nil
	})
}
