package addon

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// KustomizeSpec is `use: kustomize`: a kustomization, built in this process.
type KustomizeSpec struct {
	Path     config.Path `yaml:"path" doc:"The folder that holds kustomization.yaml."`
	Applying `yaml:",inline"`
}

// Validate checks the keys and builds the kustomization.
func (s *KustomizeSpec) Validate() error {
	_, err := s.build()
	return err
}

// Step builds at once. The library keeps global state, so two builds must not run side by side.
func (s *KustomizeSpec) Step(env Env) (step.Step, error) {
	objects, err := s.build()
	if err != nil {
		return step.Step{}, err
	}
	return s.step(env, fixed(objects)), nil
}

func (s *KustomizeSpec) build() ([]*unstructured.Unstructured, error) {
	if s.Path == "" {
		return nil, fail.Hint(errors.New("kustomize needs a path"), "Name the folder that holds kustomization.yaml.")
	}
	if err := s.validate(); err != nil {
		return nil, err
	}
	dir := string(s.Path)
	if isKustomization(dir) {
		dir = filepath.Dir(dir)
	}
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	disk := &localFiles{FileSystem: filesys.MakeFsOnDisk()}
	built, err := krusty.MakeKustomizer(options).Run(disk, dir)
	if err != nil {
		return nil, cmp.Or(disk.refusal, fail.Hint(fmt.Errorf("building %s: %w", dir, err), "Correct it until `kubectl kustomize` builds it."))
	}
	text, err := built.AsYaml()
	if err != nil {
		return nil, fmt.Errorf("building %s: %w", dir, err)
	}
	r := &reader{}
	if err := r.parse("the build of "+dir, string(text)); err != nil {
		return nil, err
	}
	return r.result(dir)
}

func isKustomization(path string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
}

var remoteBase = regexp.MustCompile(`(?i)^([a-z]+://|git::|[\w-]+@[\w.-]+[:/]|github\.com[/:])`)

// localFiles is the disk, less kustomizations that name remote parts. Kustomize would fetch those
// with git and its own HTTP client, past the proxy settings, and even for `validate`.
type localFiles struct {
	filesys.FileSystem
	// refusal is kept here because kustomize takes any error to mean that the file is absent.
	refusal error
}

func (f *localFiles) ReadFile(path string) ([]byte, error) {
	data, err := f.FileSystem.ReadFile(path)
	var k types.Kustomization
	if err != nil || !isKustomization(path) || k.Unmarshal(data) != nil {
		return data, err
	}
	parts := slices.Concat(k.Resources, k.Bases, k.Components, k.Crds, k.Generators, k.Transformers, k.Configurations) //nolint:staticcheck // files with bases still build
	for _, patch := range k.Patches {
		parts = append(parts, patch.Path)
	}
	if slices.ContainsFunc(parts, remoteBase.MatchString) {
		f.refusal = fail.Hint(fmt.Errorf("%s names a remote base or file", path), "Keep a copy beside it, or apply the URL with a manifest add-on.")
		return nil, f.refusal
	}
	return data, nil
}
