package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// environmentKeys is one key under environments.
type environmentKeys struct {
	Name               string   `yaml:"name" doc:"The name in tags, labels and the clusters' names. Default: from the key."`
	PromotionOrder     *int     `yaml:"promotion_order" doc:"Lower numbers roll out first, and equal ones together. Default: last."`
	ContinuousDelivery *bool    `yaml:"continuous_delivery" doc:"With false, the environment waits until --only names it or one of its clusters."`
	Clusters           Settings `yaml:"clusters" doc:"The environment's clusters, by id, with the keys of any cluster or fleet. A cluster may have none."`
}

// stage is a Stage with what only loading needs.
type stage struct {
	*Stage
	at, nameAt   tree.Position
	order        *int
	declarations []*declaration
}

// public returns nil for nil.
func (s *stage) public() *Stage {
	if s == nil {
		return nil
	}
	return s.Stage
}

var (
	environmentSeparator = regexp.MustCompile(`[\s_.]`)
	clusterSeparator     = regexp.MustCompile(`[ _]`)
	notInName            = regexp.MustCompile(`[^a-zA-Z0-9-]`)
	// An environment's name becomes the value of a Kubernetes label.
	environmentName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9._-]{0,61}[a-zA-Z0-9])?$`)
)

// slug composes accents first, as Terraform does, so that both ways to write é give one name.
func slug(text string, separator *regexp.Regexp) string {
	return strings.ToLower(notInName.ReplaceAllString(separator.ReplaceAllString(norm.NFC.String(text), "-"), ""))
}

func deriveEnvironmentName(id string) string {
	return strings.Trim(slug(id, environmentSeparator), "-")
}

// deriveClusterName trims nothing and drops dots, so that clusters which Terraform has named keep their names.
func deriveClusterName(prefix, environment, id string) string {
	return slug(prefix+environment+"_"+id, clusterSeparator)
}

func (l *loader) readEnvironments(o *outline, root *tree.Node, doc *document) {
	prefix := ""
	if n := root.Get("prefix"); doc.Prefix != "" {
		prefix = n.Text // untrimmed: a space at its end becomes a dash
	}
	if len(prefix) > longestName*4 {
		l.reject(&doc.Prefix, "Shorten it.", "too long to be part of a name")
		prefix = ""
	}
	for _, field := range l.fieldsOf(doc.Environments.root, "environments", "environment") {
		keys := environmentKeys{}
		l.into(&keys, field.Value, "environment "+field.Key)
		s := l.newStage(field, &keys)
		s.Held = !*cmp.Or(keys.ContinuousDelivery, doc.Defaults.ContinuousDelivery, new(true))
		for _, cluster := range l.fieldsOf(keys.Clusters.root, "clusters", "cluster") {
			s.declarations = append(s.declarations, l.nameCluster(cluster, s, prefix))
		}
		o.stages, o.declarations = append(o.stages, s), append(o.declarations, s.declarations...)
	}
	assignWaves(o.stages)
}

func (l *loader) newStage(field tree.Field, keys *environmentKeys) *stage {
	const rule = "up to 63 letters and digits, with - _ or . between them."
	s := &stage{Stage: &Stage{ID: field.Key, Name: keys.Name}, at: field.At, nameAt: l.origins[&keys.Name].at, order: keys.PromotionOrder}
	if keys.Name == "" {
		s.Name, s.nameAt = deriveEnvironmentName(field.Key), field.At
	}
	switch {
	case environmentName.MatchString(s.Name):
	case keys.Name == "":
		l.Add(field.At.Errorf("Set name on the environment, to "+rule, "%+q cannot be the name of an environment; it is derived from the key %+q", s.Name, field.Key))
	default:
		l.Add(s.nameAt.Errorf("Use "+rule, "%+q cannot be the name of an environment", s.Name))
	}
	s.Name = s.Name[:min(len(s.Name), longestName)]
	return s
}

func (l *loader) nameCluster(field tree.Field, s *stage, prefix string) *declaration {
	d := &declaration{Field: field, stage: s}
	if n := field.Value.Get("name"); !n.IsNull() {
		var name string
		if l.into(&name, n, "name"); !l.failed[&name] {
			d.name, d.nameAt = name, n.At
			return d
		}
	}
	d.name, d.nameAt = deriveClusterName(prefix, s.Name, field.Key), field.At
	d.derivation = fmt.Sprintf("the environment's name %+q and the key %+q", s.Name, field.Key)
	if prefix != "" {
		d.derivation = fmt.Sprintf("the prefix %+q, %s", prefix, d.derivation)
	}
	return d
}

func assignWaves(stages []*stage) {
	var orders []int
	for _, s := range stages {
		if s.order != nil {
			orders = append(orders, *s.order)
		}
	}
	slices.Sort(orders)
	orders = slices.Compact(orders)
	for _, s := range stages {
		if s.Wave = len(orders); s.order != nil {
			s.Wave, _ = slices.BinarySearch(orders, *s.order)
		}
	}
}
