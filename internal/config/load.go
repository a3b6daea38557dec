package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// DefaultClusterName is the name of the cluster that flags describe.
const DefaultClusterName = "rancher-cluster"

const standardInput = "standard input"

// Load reads and checks the input, without the network. It reports all the problems it finds as one
// joined error, each with a hint.
func Load(in *Input, process Process) (*Config, error) {
	l := newLoader(in, process)
	l.readVariables()
	return l.load(l.readDocument())
}

type loader struct {
	// state is the resolved key of that name, or nil.
	state *State
	*decoder
	in         *Input
	process    Process
	vault      *vault
	given      given
	warnings   []string
	leaks      []string
	workingDir string
	// trees holds each cluster with the variables laid over it, for Init.
	trees []*tree.Node
	// input is set once the clusters are loaded.
	input *inputTrees
	// unreadable is set when an input cannot be used at all. Checking the rest would then only add false problems.
	unreadable bool
	// unknownDefault is a default provider that has been refused.
	unknownDefault string
	clusterKeys    []key
	// repeated counts against maxRepeatedValues.
	repeated int
	// current is the cluster that is being loaded, or nil.
	current *slot
	// warned holds the warnings so far, each as it would read for any member of its fleet.
	warned map[string]bool
}

func newLoader(in *Input, process Process) *loader {
	process.Memory = cmp.Or(process.Memory, &Memory{})
	if process.Memory.vault == nil {
		*process.Memory = Memory{newVault(process.LookupEnv), map[string]string{}}
	}
	l := &loader{decoder: newDecoder(), in: in, process: process, vault: process.Memory.vault, given: given{}, warned: map[string]bool{}}
	l.ownKeys, l.clusterKeys, l.onSecrets = true, clusterKeys(process.Providers.Clouds), l.lookForOneColon
	if name := in.SensitiveInputs; name != "" {
		root := l.parseFile(name, formatOf(name, formatYAML))
		l.vault.sensitive = cmp.Or(root.Get("sensitive_inputs"), root)
	}
	return l
}

func (l *loader) warn(at tree.Position, format string, args ...any) {
	text := at.String() + ": " + fmt.Sprintf(format, args...)
	general := text
	if s := l.current; s != nil && s.fleet != nil {
		general = strings.ReplaceAll(text, s.name, s.fleet.Name)
	}
	if !l.warned[general] {
		l.warned[general], l.warnings = true, append(l.warnings, text)
	}
}

func (l *loader) flagPosition(name string) tree.Position {
	return tree.Position{Source: &tree.Source{Name: name, Dir: l.process.Dir, Secrets: l.vault}}
}

// readDocument returns the file, or without one what the variables are laid over.
func (l *loader) readDocument() *tree.Node {
	if l.in.File != "" {
		return l.parseFile(l.in.File, formatYAML)
	}
	if _, err := os.Lstat(filepath.Join(l.process.Dir, DefaultFile)); !errors.Is(err, fs.ErrNotExist) {
		return l.parseFile(DefaultFile, formatYAML)
	}
	return l.flagDocument()
}

func (l *loader) flagDocument() *tree.Node {
	if l.given[varNodes] == nil && l.Err() == nil {
		l.Add(fail.Hint(errors.New("no nodes are given, and there is no "+DefaultFile),
			"Pass --node-ips, --terraform-output or --var-file, or name a file with -f."))
	}
	if l.given[varNodes] == nil {
		l.unreadable = true
	}
	rancher := &tree.Node{At: l.flagPosition("flags"), Kind: tree.Map}
	return tree.Nest(rancher, "clusters", DefaultClusterName, "rancher")
}

// readTop reads the top level, and returns nil if there is nothing to go on with.
func (l *loader) readTop(root *tree.Node) *document {
	if l.unreadable || !l.checkFormat(root) {
		return nil
	}
	doc := &document{}
	l.into(doc, root, "")
	if dir := l.given[varWorkingDir]; dir != nil {
		l.into(&doc.WorkingDir, dir, varWorkingDir)
	}
	l.resolveProxy(&doc.LaptopProxy)
	l.resolveState(doc)
	dir, err := resolvePath(cmp.Or(string(doc.WorkingDir), "."), root.At.Source.Dir)
	l.Add(fail.Hint(err, "Name a folder with --working-dir."))
	l.workingDir = string(dir)
	if l.in.drill != nil {
		l.workingDir, doc.State = DrillFolder(l.workingDir), nil
	}
	return doc
}

func (l *loader) load(root *tree.Node) (*Config, error) {
	doc := l.readTop(root)
	if doc == nil {
		return nil, l.Err()
	}
	clusters, fleets, names := l.loadClusters(root, doc)
	if err := l.Err(); err != nil {
		return nil, err
	}
	return &Config{Text: NewSecret(root.At.Source.Text), WorkingDir: l.workingDir, Clusters: clusters, Fleets: fleets, Names: names,
		LaptopProxy: doc.LaptopProxy, State: doc.State, Warnings: l.warnings, Leaks: l.leaks, vault: l.vault, input: l.input}, nil
}

type format struct {
	parse func(*tree.Source, string) (*tree.Node, error)
	limit int
}

var (
	formatYAML = format{tree.ParseYAML, tree.MaxYAMLBytes}
	formatJSON = format{tree.ParseJSON, tree.MaxJSONBytes}
	formatHCL  = format{tree.ParseHCL, tree.MaxHCLBytes}
)

func formatOf(name string, otherwise format) format {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".json":
		return formatJSON
	case ".tfvars":
		return formatHCL
	}
	return otherwise
}

// parseFile reads a file, or standard input for "-". It returns nil when there is no tree to be had.
func (l *loader) parseFile(name string, as format) (root *tree.Node) {
	source, err := l.read(name, as.limit)
	if err == nil {
		root, err = as.parse(source, source.Text)
	}
	l.Add(err)
	l.unreadable = l.unreadable || root == nil
	return root
}

func (l *loader) read(name string, limit int) (source *tree.Source, err error) {
	text, known := l.process.Memory.texts[name]
	switch {
	case known:
	case name == "-":
		text, err = tree.ReadText(standardInput, l.process.Stdin, limit)
	default:
		text, err = readFile(name, l.process.Dir, limit)
	}
	if err != nil {
		return nil, err
	}
	l.process.Memory.texts[name] = text
	if name == "-" {
		source = l.flagPosition(standardInput).Source
		source.Text = text
		return source, nil
	}
	path, err := resolvePath(name, l.process.Dir)
	dir := filepath.Dir(string(path))
	if dir == "/dev" || dir == "/dev/fd" || dir == "/proc/self/fd" {
		dir = l.process.Dir // /dev/stdin and a shell's <(...) have no folder to hold keys or state
	}
	return &tree.Source{Name: name, Text: text, Dir: dir, Secrets: l.vault}, err
}
