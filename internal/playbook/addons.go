package playbook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/registry"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/addon"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/certmanager"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

const (
	scriptKind = "script"
	fileKind   = "file"
)

// stepKinds are the kinds that add-ons are made of, the user's and the built-in ones alike.
func stepKinds() map[string]kind {
	kinds := map[string]kind{scriptKind: (*builder).script, fileKind: (*builder).file}
	for name := range addon.Specs() {
		kinds[name] = (*builder).inCluster
	}
	return kinds
}

// AddonKinds names the step kinds that an add-on can use.
func AddonKinds() []string { return slices.Sorted(maps.Keys(stepKinds())) }

// addonKinds are what `use` can name in a cluster's add-ons.
func addonKinds() map[string]kind {
	kinds := stepKinds()
	for _, name := range BuiltInNames() {
		kinds[name] = (*builder).builtIn
	}
	kinds[certmanager.Step] = (*builder).certManagerAddon
	kinds[newRelicAddon] = (*builder).newRelicAddon
	return kinds
}

// certManagerAddon is the built-in, with the values that depend on its version and on the cluster.
func (b *builder) certManagerAddon(ctx context.Context, e entry) ([]step.Task, error) {
	version := b.CertManager.Version
	if err := e.With.Get("version").Decode(&version); err != nil {
		return nil, err
	}
	values, err := config.SettingsFrom(certmanager.ValuesFor(version))
	if err != nil {
		return nil, err
	}
	e.With = values.Merge(b.mirroredCertManager().Values).Under("values").Merge(e.With)
	e.adjustValues = func(ctx context.Context, _, values map[string]any) error {
		return certmanager.PlaceLeaderElection(ctx, b.API, values)
	}
	return b.builtIn(ctx, e)
}

// ownerID is what the cluster's records call the objects of a task.
func ownerID(name step.Key) string { return path.Join(name.Step, name.Part) }

func settingsOf(spec any) step.Input { return step.Given("the settings", spec) }

func (b *builder) inCluster(_ context.Context, e entry) ([]step.Task, error) {
	spec := addon.Specs()[e.Use]
	if err := e.With.Decode(spec); err != nil {
		return nil, err
	}
	id := ownerID(e.name)
	b.owners = append(b.owners, id)
	env := addon.Env{API: b.API, Downloads: b.Downloads, ClusterName: b.Name, ID: id, Lookup: b.Reference, Claims: b.claims}
	env.AdjustValues, env.Memo = e.adjustValues, b.Downloads.Memo()
	b.addonMakes(e.name.Step, spec, env)
	made, err := spec.Step(env)
	return []step.Task{{Key: e.name, Step: made.From(settingsOf(spec)), Timeout: spec.WaitTimeout()}}, e.placed(err)
}

func (b *builder) script(_ context.Context, e entry) ([]step.Task, error) {
	var spec host.ScriptSpec
	err := b.decodeForNodes(e, &spec)
	tasks := e.onNodes(func(node host.Node) step.Step {
		return step.New(host.Script{Node: node, Spec: spec}).From(settingsOf(spec))
	})
	b.scripts = append(b.scripts, step.KeysOf(tasks)...)
	if spec.Serial == nil || *spec.Serial == 1 { // a script may restart anything
		tasks = b.Engine.NewRoll().Guarding(tasks)
	}
	return b.serially(e, spec.Serial, tasks), err
}

func (b *builder) file(_ context.Context, e entry) ([]step.Task, error) {
	spec := host.FileSpec{Secret: e.With.Get("content").IsReference()}
	err := b.decodeForNodes(e, &spec)
	tasks := e.onNodes(func(node host.Node) step.Step {
		file := spec.File(node)
		return step.New(file).From(settingsOf(spec), step.Given("the mode", file.Mode))
	})
	return b.serially(e, spec.Serial, tasks), err
}

func (b *builder) decodeForNodes(e entry, spec interface{ Validate() error }) error {
	if b.Engine == nil {
		return e.placed(fail.Hint(fmt.Errorf("a %s goes on nodes, and bootstrap reaches none of this cluster's", e.Use),
			"Use a DaemonSet, or limit the add-on with `on: [%s]`.", strings.Join(registry.Names(registry.Engines()), ", ")))
	}
	if err := e.With.Decode(spec); err != nil {
		return err
	}
	return e.placed(spec.Validate())
}

// placed says, for each problem in err, which add-on has it and where that is written.
func (e entry) placed(err error) error {
	problems := fail.Split(err)
	for i, problem := range problems {
		problems[i] = fmt.Errorf("%s: add-on %s: %w", e.Position, e.name.Step, problem)
	}
	return errors.Join(problems...)
}

func (b *builder) prune(_ context.Context, e entry) ([]step.Task, error) {
	return e.one(step.New(addon.Prune{API: b.API, ClusterName: b.Name, Wanted: b.owners, Claims: b.claims})), nil
}

// serially has an add-on change that many nodes at a time. By default it is one on a cluster that was built before
// this run, and all on a first install, where there is nothing to keep alive.
func (b *builder) serially(e entry, serial *int, tasks []step.Task) []step.Task {
	for i := range step.InSerialGroup("add-on "+e.name.String(), tasks) {
		tasks[i].Serial = func(ctx context.Context) int {
			if serial != nil {
				return *serial
			}
			if _, unbuilt := b.Engine.Version(ctx); unbuilt != nil {
				return 0
			}
			return 1
		}
	}
	return tasks
}
