package helm

import (
	"context"
	"io"
	"time"

	"helm.sh/helm/v3/pkg/action"
	helmkube "helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// lastWords is how long Helm may take, after an interrupt, to record that its revision has failed.
const lastWords = 3 * time.Second

// openSession sets up the SDK for one operation through c. The operation ends when ctx does, and
// leaves no goroutine behind that still writes.
func openSession(ctx context.Context, c *client) (_ *action.Configuration, closeSession func(), _ error) {
	config, err := c.api.BoundConfig(ctx)
	if err != nil {
		return nil, nil, err
	}
	direct, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, nil, err
	}
	cached := memory.NewMemCacheClient(direct)
	access := clusterAccess{config, cached, restmapper.NewDeferredDiscoveryRESTMapper(cached)}
	c.ctx, c.Client = ctx, helmkube.New(access)
	c.Namespace = c.namespace

	storeCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(lastWords, cancel) })
	closeSession = func() { stop(); cancel() }
	store, err := openStore(storeCtx, c.api, c.namespace)
	if err != nil {
		closeSession()
		return nil, nil, err
	}
	return &action.Configuration{
		RESTClientGetter: access, KubeClient: c, Releases: store,
		// Helm's log quotes the API's errors, and these can quote a Secret.
		Log:            func(string, ...any) {},
		HookOutputFunc: func(_, _, _ string) io.Writer { return io.Discard },
	}, closeSession, nil
}

// clusterAccess gives the SDK our connection in the place of a kubeconfig.
type clusterAccess struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
}

func (a clusterAccess) ToRESTConfig() (*rest.Config, error)    { return rest.CopyConfig(a.config), nil }
func (a clusterAccess) ToRESTMapper() (meta.RESTMapper, error) { return a.mapper, nil }

func (a clusterAccess) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return a.discovery, nil
}

func (a clusterAccess) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{})
}
