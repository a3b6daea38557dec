package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

const (
	maxClusters = 1000
	// Fleets and defaults repeat what the tree's limits count once.
	maxRepeatedValues = 1_000_000
)

// listing holds the keys of a cluster that say which clusters there are, and not what is in them.
type listing struct {
	Name      string   `yaml:"name" doc:"The name, taken as it is. Default: from prefix, the environment's name and the key."`
	Create    bool     `yaml:"create" doc:"With false and no kube_config, the cluster is listed and left alone."`
	Count     int      `yaml:"count" doc:"Makes this a fleet of 0 to 898 clusters, named NAME-101 and up."`
	Locations []string `yaml:"locations" doc:"The regions or zones, as a list or as text with commas or line ends. Member N gets item N modulo their number, counted from 0. Default: location."`
	OutputDir Path     `yaml:"output_dir" doc:"The folder for a fleet's files. Default: stage2. Each fleet needs its own."`
	Template  Path     `yaml:"template" doc:"The template of a fleet's main.tf. Default: a built-in one."`
}

// A declaration is one key under clusters: a cluster or a fleet. Those that --only leaves out
// are read no further than this, which takes no secret.
type declaration struct {
	tree.Field
	name   string
	nameAt tree.Position
	// derivation says what the name is made of, unless it was given.
	derivation  string
	environment *declaredEnvironment
	// provider is in lower case. It is not checked yet, and empty if it cannot be told.
	provider string
	// defaults is set for a cluster on machines that names no engine. It gets both once it is loaded: see chooseEngine.
	defaults  *clusterDefaults
	untouched bool
	// keys has the provider's defaults filled in.
	keys *tree.Node
	// inheritsTags is set if the tags are those of the provider's defaults.
	inheritsTags bool

	fleet     *Fleet
	locations []*tree.Node
	// slots is never empty: a fleet of none has a first member that is checked and then dropped.
	slots []*slot
}

// A slot is the place of one cluster.
type slot struct {
	*declaration
	name string
	// number is zero outside a fleet. position counts up the tunnel's ports.
	number, position int
	selected, loaded bool
	// stated is its keys with the variables laid over them, once it is loaded.
	stated *tree.Node
	// cluster is nil if it could not be read.
	cluster *Cluster
}

func (s *slot) exists() bool { return s.fleet == nil || s.fleet.Size > 0 }

// outline is all that the file declares, in its order.
type outline struct {
	declarations []*declaration
	environments []*declaredEnvironment
	// slots holds the clusters by name.
	slots map[string]*slot
}

// readOutline returns nil if there is nothing to go on with.
func (l *loader) readOutline(root *tree.Node, doc *document) *outline {
	before := l.faults
	o := &outline{}
	for _, field := range l.fieldsOf(root.Get("clusters"), "clusters", "cluster") {
		o.declarations = append(o.declarations, &declaration{Field: field, name: field.Key, nameAt: field.At})
	}
	l.readEnvironments(o, root, doc)
	if len(o.declarations) == 0 {
		if l.faults == before {
			l.notListed(o, doc, root.At.Errorf(listHint("clusters", "cluster"), "no clusters"))
		}
		return nil
	}
	defaults, total := l.readDefaults(&doc.Defaults), 0
	for _, d := range o.declarations {
		l.declare(d, defaults)
		if total += len(d.slots); total > maxClusters {
			l.Add(d.At.Errorf("Split the file.", "more than the limit of %d clusters", maxClusters))
			return nil
		}
		if !l.repeat(d.At, weight(d.keys)*len(d.slots)) {
			return nil
		}
	}
	o.assignPositions()
	l.checkNames(o)
	l.checkOutputDirs(o)
	return o
}

func listHint(key, item string) string {
	return "Under " + key + ", write each " + item + "'s name and a colon, and indent its keys below that."
}

func (l *loader) fieldsOf(n *tree.Node, key, item string) []tree.Field {
	if n.IsNull() {
		return nil
	}
	if n.Kind != tree.Map {
		l.Add(n.At.Errorf(listHint(key, item), "%s: expected %s, found %s", key, tree.Map, n.Kind))
	}
	return n.Fields
}

func (l *loader) declare(d *declaration, defaults clusterDefaults) {
	d.keys = d.Value
	if d.environment != nil && d.keys.IsNull() {
		d.keys = &tree.Node{At: d.At, Kind: tree.Map}
	}
	d.slots = []*slot{{declaration: d, name: d.name}}
	if d.keys.Kind != tree.Map {
		return
	}
	given := listing{Create: true}
	l.into(&given, only(d.keys, "create"), "")
	hasKubeConfig := !d.keys.Get("kube_config").IsNull()
	d.untouched = !given.Create && !hasKubeConfig
	switch named := d.keys.Get("provider"); {
	case hasKubeConfig && d.environment != nil:
		d.provider = ProviderExisting
	case trimmed(named) != "":
		d.provider = strings.ToLower(trimmed(named))
	case hasKubeConfig || d.untouched:
		d.provider = ProviderExisting
	case d.environment == nil && d.keys.Get("nodes") == nil && len(only(d.keys, append(l.cloudKeys(), "count", "locations")...).Fields) > 0:
		return // meant for a cloud, but which?
	case d.environment == nil || !d.keys.Get("nodes").IsNull():
		d.provider, d.defaults = l.process.Providers.defaultEngine(), &defaults
	default:
		d.provider = defaults.provider
	}
	if !d.untouched && d.defaults == nil {
		d.inherit(defaults.byProvider[d.provider])
	}
	if d.keys.Get("count") != nil {
		l.declareFleet(d)
	}
}

// assignPositions puts fleet members last, so that a new count moves no other cluster's tunnel.
func (o *outline) assignPositions() {
	next := len(o.declarations)
	for i, d := range o.declarations {
		for _, s := range d.slots {
			if s.position = i; d.fleet != nil {
				s.position = next
				next++
			}
		}
	}
}

// repeat counts values against the limit, and reports whether they fit.
func (l *loader) repeat(at tree.Position, values int) bool {
	if l.repeated <= maxRepeatedValues && l.repeated+values > maxRepeatedValues {
		l.Add(at.Errorf("Move bulky values into files of their own, or split the file.",
			"fleets and defaults expand to more than the limit of %d values", maxRepeatedValues))
	}
	l.repeated += values
	return l.repeated <= maxRepeatedValues
}

// weight counts the values of a tree, and long text as several.
func weight(n *tree.Node) int {
	const bytesPerValue = 256
	sum := 1 + len(n.Text)/bytesPerValue
	for _, item := range n.Items {
		sum += weight(item)
	}
	for _, field := range n.Fields {
		sum += weight(field.Value)
	}
	return sum
}

// only returns n with no other keys than those given.
func only(n *tree.Node, keys ...string) *tree.Node {
	rest := *n
	rest.Fields = slices.DeleteFunc(slices.Clone(n.Fields), func(f tree.Field) bool { return !slices.Contains(keys, f.Key) })
	return &rest
}

// clusterKeys lists all that a cluster may have, with each cloud's own settings under its name.
func clusterKeys(clouds []CloudRules) []key {
	keys := slices.Concat(keysOf(reflect.TypeFor[Cluster]()), keysOf(reflect.TypeFor[listing]()))
	for _, cloud := range clouds {
		field := reflect.StructField{Type: reflect.TypeFor[struct{}](), Tag: reflect.StructTag(`doc:"The settings of ` + cmp.Or(cloud.Title, cloud.Name) + `."`)}
		if cloud.Options != nil {
			field.Type = reflect.TypeOf(cloud.Options)
		}
		keys = append(keys, key{field, cloud.Name})
	}
	return keys
}
