package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/bootstrap-k8s/bootstrap/internal/base/lazy"
	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// environmentKeys is one key under environments.
type environmentKeys struct {
	Name               string   `yaml:"name" doc:"The name in tags, labels and the clusters' names. Default: from the key."`
	PromotionOrder     *int     `yaml:"promotion_order" doc:"Lower numbers roll out first, and equal ones together. Default: last."`
	ContinuousDelivery *bool    `yaml:"continuous_delivery" doc:"With false, the environment waits until --only names it or one of its clusters."`
	Clusters           Settings `yaml:"clusters" doc:"The environment's clusters, by id, with the keys of any cluster or fleet. A cluster may have none."`
}

// declaredEnvironment is an Environment with what only loading needs.
type declaredEnvironment struct {
	*Environment
	at, nameAt   tree.Position
	order        *int
	declarations []*declaration
}

// public returns nil for nil.
func (e *declaredEnvironment) public() *Environment {
	if e == nil {
		return nil
	}
	return e.Environment
}

var (
	environmentSeparator = regexp.MustCompile(`[\s_.]`)
	clusterSeparator     = regexp.MustCompile(`[ _]`)
	notInName            = regexp.MustCompile(`[^a-zA-Z0-9-]`)
	// An environment's name becomes the value of a Kubernetes label.
	environmentName = lazy.Regexp(`^[a-zA-Z0-9]([a-zA-Z0-9._-]{0,61}[a-zA-Z0-9])?$`)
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
		e := l.declareEnvironment(field, &keys)
		e.Held = !*cmp.Or(keys.ContinuousDelivery, doc.Defaults.ContinuousDelivery, new(true))
		for _, cluster := range l.fieldsOf(keys.Clusters.root, "clusters", "cluster") {
			e.declarations = append(e.declarations, l.nameCluster(cluster, e, prefix))
		}
		o.environments, o.declarations = append(o.environments, e), append(o.declarations, e.declarations...)
	}
	assignWaves(o.environments)
}

func (l *loader) declareEnvironment(field tree.Field, keys *environmentKeys) *declaredEnvironment {
	const rule = "up to 63 letters and digits, with - _ or . between them."
	e := &declaredEnvironment{Environment: &Environment{ID: field.Key, Name: keys.Name}, at: field.At, nameAt: l.origins[&keys.Name].at, order: keys.PromotionOrder}
	if keys.Name == "" {
		e.Name, e.nameAt = deriveEnvironmentName(field.Key), field.At
	}
	switch {
	case environmentName().MatchString(e.Name):
	case keys.Name == "":
		l.Add(field.At.Errorf("Set name on the environment, to "+rule, "%+q cannot be the name of an environment; it is derived from the key %+q", e.Name, field.Key))
	default:
		l.Add(e.nameAt.Errorf("Use "+rule, "%+q cannot be the name of an environment", e.Name))
	}
	e.Name = e.Name[:min(len(e.Name), longestName)]
	return e
}

func (l *loader) nameCluster(field tree.Field, e *declaredEnvironment, prefix string) *declaration {
	d := &declaration{Field: field, environment: e}
	if n := field.Value.Get("name"); !n.IsNull() {
		var name string
		if l.into(&name, n, "name"); !l.failed[&name] {
			d.name, d.nameAt = name, n.At
			return d
		}
	}
	d.name, d.nameAt = deriveClusterName(prefix, e.Name, field.Key), field.At
	d.derivation = fmt.Sprintf("the environment's name %+q and the key %+q", e.Name, field.Key)
	if prefix != "" {
		d.derivation = fmt.Sprintf("the prefix %+q, %s", prefix, d.derivation)
	}
	return d
}

func assignWaves(environments []*declaredEnvironment) {
	var orders []int
	for _, e := range environments {
		if e.order != nil {
			orders = append(orders, *e.order)
		}
	}
	slices.Sort(orders)
	orders = slices.Compact(orders)
	for _, e := range environments {
		if e.Wave = len(orders); e.order != nil {
			e.Wave, _ = slices.BinarySearch(orders, *e.order)
		}
	}
}
