// Package kube reaches a Kubernetes API, and applies, compares and explains the objects in it.
package kube

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// The Kubernetes libraries log to stderr, which belongs to the progress display. Whatever matters is also returned as an error.
func init() { klog.SetLogger(logr.Discard()) }

// A Source says how to reach a cluster. It is asked again after it has failed, and when its credentials are refused.
type Source = func(ctx context.Context) (*rest.Config, error)

// A Cluster is a lazy connection to one Kubernetes API, shared by all steps.
type Cluster struct {
	source Source
	// kinds maps a kindKey to its metav1.APIResource. Only kinds that exist are kept, so an
	// unknown one is asked for again. It is filled one API group at a time: a full discovery is slow,
	// and fails in part whenever an aggregated API is down.
	kinds  sync.Map
	system systemAccess
	// absent counts the nodes that the run does without.
	absent atomic.Int64

	mu      sync.Mutex
	clients *clients
}

type clients struct {
	config  *rest.Config
	typed   kubernetes.Interface
	dynamic dynamic.Interface
}

// New returns a Cluster that asks source when it is first used.
func New(source Source) *Cluster { return &Cluster{source: source} }

func (c *Cluster) connect(ctx context.Context) (*clients, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clients != nil {
		return c.clients, nil
	}
	given, err := c.source(ctx)
	if err != nil {
		return nil, err
	}
	made, err := newClients(given, c.source)
	if err != nil {
		return nil, fmt.Errorf("cannot use the settings for the Kubernetes API: %w", err)
	}
	c.clients = made
	return made, nil
}

func newClients(given *rest.Config, source Source) (*clients, error) {
	transport := &renewingTransport{source: source}
	if err := transport.use(given); err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(given)
	if err != nil {
		return nil, err
	}
	// A negative QPS turns off the client's own throttle; the server's flow control still applies.
	config := &rest.Config{Host: server.String(), Transport: transport, QPS: -1, UserAgent: "bootstrap", WarningHandlerWithContext: warningHandler{}}
	typed, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	untyped, err := dynamic.NewForConfig(config)
	return &clients{config, typed, untyped}, err
}

// Config returns settings for a further client. Its Transport is the shared one and holds the credentials.
func (c *Cluster) Config(ctx context.Context) (*rest.Config, error) {
	made, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return rest.CopyConfig(made.config), nil
}

// BoundConfig is Config for a library that takes no context: all its requests end when ctx does.
func (c *Cluster) BoundConfig(ctx context.Context) (*rest.Config, error) {
	config, err := c.Config(ctx)
	if err != nil {
		return nil, err
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return boundTransport{ctx, next} })
	return config, nil
}

// Clientset returns the client for built-in kinds.
func (c *Cluster) Clientset(ctx context.Context) (kubernetes.Interface, error) {
	made, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return made.typed, nil
}

// Dynamic returns the client for any kind.
func (c *Cluster) Dynamic(ctx context.Context) (dynamic.Interface, error) {
	made, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	return made.dynamic, nil
}

// discovery returns the client that says what the API serves. Its requests end when ctx does.
func (c *Cluster) discovery(ctx context.Context) (*discovery.DiscoveryClient, error) {
	config, err := c.BoundConfig(ctx)
	if err != nil {
		return nil, err
	}
	return discovery.NewDiscoveryClientForConfig(config)
}

// Version returns the API server's version, with its distribution's suffix, as in v1.33.5-gke.1100.
func (c *Cluster) Version(ctx context.Context) (string, error) {
	client, err := c.discovery(ctx)
	if err != nil {
		return "", err
	}
	info, err := client.ServerVersion()
	if err != nil {
		return "", Classify(fmt.Errorf("reading the cluster's version: %w", err))
	}
	return info.GitVersion, nil
}

// Identity returns the UID of the kube-system namespace, which lasts exactly as long as the cluster.
func (c *Cluster) Identity(ctx context.Context) (string, error) {
	client, err := c.Clientset(ctx)
	if err != nil {
		return "", err
	}
	system, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", Classify(fmt.Errorf("reading the cluster's identity: %w", err))
	}
	return string(system.UID), nil
}
