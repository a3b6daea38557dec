package playbook

import "sync"

// On a new cluster, the charts need not wait until every pod of Kubernetes' own is ready. That holds only for our values:
// the user's could ask for replicas that would all land on the first node, or for a hook that needs the others.

func newSignal() (_ <-chan struct{}, give func()) {
	given := make(chan struct{})
	return given, sync.OnceFunc(func() { close(given) })
}

// soonerForCertManager lets it start on the first server. Its webhook judges only its own resources.
func (b *builder) soonerForCertManager() <-chan struct{} {
	if !b.CertManager.Values.IsZero() {
		return nil
	}
	return b.founded
}

// soonerForRancher is also for the Secrets that its pods mount. It waits for the joins, since Rancher's webhook judges the
// Secret of each new node. ingress-nginx has to admit Rancher's Ingress, and an ordered certificate needs cert-manager.
func (b *builder) soonerForRancher() <-chan struct{} {
	if b.Rancher == nil || !b.Rancher.Values.IsZero() || b.Certificate.Ordered || b.facts.IngressClass == nginx {
		return nil
	}
	return b.joined
}
