package playbook

import (
	"context"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/download"
)

// A Source is something that a run fetches.
type Source struct {
	Step string `json:"step"`
	// By is "nodes" or "laptop".
	By string `json:"by"`
	// What is a URL, a chart and its repository, or an image.
	What string `json:"what"`
}

// Sources lists what a first install fetches. Images that charts and manifests name are left out, since only those can tell.
func (t *Target) Sources(ctx context.Context) ([]Source, error) {
	b, _, err := t.build(ctx)
	if err != nil {
		return nil, err
	}
	if t.Engine == nil {
		return b.sources, nil
	}
	var sources []Source
	if t.Docker.Source == config.DockerCE {
		sources = append(sources, Source{"docker", "nodes", download.Redact(t.Docker.Repository)})
	}
	for _, tool := range []config.Tool{t.Tools.Kubectl, t.Tools.Helm, t.Tools.RKE, t.Tools.RKE2} {
		if tool.URL == "" {
			continue // the other engine's
		}
		fetcher := "tools"
		if tool == t.Tools.RKE2 {
			fetcher = kubernetesStep
		}
		for _, url := range []string{tool.URL, tool.ChecksumURL} {
			// Redact would escape the braces of {arch}.
			url = download.Redact(strings.NewReplacer("{version}", strings.ReplaceAll(tool.Version, "+", "%2B"), "{arch}", "ARCH").Replace(url))
			sources = append(sources, Source{fetcher, "nodes", url})
		}
	}
	for _, image := range b.engine.Images {
		sources = append(sources, Source{kubernetesStep, "nodes", image})
	}
	return append(sources, b.sources...), nil
}

func (b *builder) fetches(step, what string) {
	if what != "" {
		b.sources = append(b.sources, Source{step, "laptop", what})
	}
}
