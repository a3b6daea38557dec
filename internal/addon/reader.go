package addon

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
	"github.com/bootstrap-k8s/bootstrap/internal/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
)

// The limits on one add-on. The largest public operators come to about 10 MiB and a few hundred objects.
const (
	maxManifestBytes = 32 << 20
	// maxDocumentBytes is twice what the API accepts in one request, which allows for YAML's indentation.
	maxDocumentBytes = 6 << 20
	// maxObjects keeps the add-on's record within a ConfigMap.
	maxObjects = 2000
)

const splitHint = "Check that this is the right input, or split it into several add-ons."

// A reader collects the objects of one add-on.
type reader struct {
	// lookup is nil if the objects are taken as they are.
	lookup  func(name string) (any, bool, error)
	objects []*unstructured.Unstructured
	// places says where each object was defined.
	places map[string]string
	size   int
}

// readPath reads a file, or the manifests directly in a folder in the order of their names.
func (r *reader) readPath(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return fail.Hint(err, "Correct path. It counts from the folder of the configuration file.")
	}
	if !info.IsDir() {
		return r.readFile(path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return fail.Hint(err, "Name a folder that you can read.")
	}
	for _, entry := range entries {
		name := strings.ToLower(entry.Name())
		if entry.IsDir() || strings.HasPrefix(name, ".") || !slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)) {
			continue
		}
		if strings.HasPrefix(name, "kustomization.") {
			return fail.Hint(fmt.Errorf("%s holds a kustomization", path), "Write `use: kustomize`.")
		}
		if err := r.readFile(filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readFile(path string) error {
	text, err := readTextFile(path, maxManifestBytes)
	if err != nil {
		return err
	}
	return r.parse(path, text)
}

func readTextFile(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fail.Hint(err, "Name a file that you can read. A path counts from the folder of the configuration file.")
	}
	defer func() { _ = file.Close() }()
	return tree.ReadText(path, file, limit)
}

func (r *reader) read(name string, input io.Reader) error {
	text, err := tree.ReadText(name, input, maxManifestBytes)
	if err != nil {
		return err
	}
	return r.parse(name, text)
}

func (r *reader) parse(name, text string) error {
	if r.size += len(text); r.size > maxManifestBytes {
		return fail.Hint(fmt.Errorf("%s: the manifests pass the limit of %d MiB", name, maxManifestBytes>>20), splitHint)
	}
	for _, document := range kube.Documents(name, text) {
		if err := r.readDocument(document); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readDocument(document kube.Document) error {
	if len(document.Text) > maxDocumentBytes {
		return document.Errorf("Put `---` between the objects.", "the document is larger than the limit of %d MiB", maxDocumentBytes>>20)
	}
	data, err := document.Data(true)
	if err != nil {
		return err
	}
	// Bytes of another encoding do no harm in a comment.
	if strings.ContainsRune(document.Text, utf8.RuneError) && strings.ContainsRune(fmt.Sprint(data), utf8.RuneError) {
		return document.Errorf("Save the file as UTF-8.", "a value is not UTF-8 text")
	}
	if r.lookup != nil {
		if data, err = expand(data, r.lookup); err != nil {
			return document.Errorf(fail.HintOf(err), "%w", err)
		}
	}
	return r.add(fmt.Sprintf("%s:%d", document.File, document.Line), data)
}

func (r *reader) readInline(inline config.Settings) (err error) {
	if r.lookup != nil {
		if inline, err = inline.Expand(r.lookup); err != nil {
			return err
		}
	}
	data, err := inline.Values()
	if err != nil {
		return err
	}
	return r.add(inline.Position(), data)
}

func (r *reader) add(place string, data any) error {
	objects, err := kube.ObjectsIn(data)
	if err != nil {
		return fail.Hint(fmt.Errorf("%s: %w", place, err), "Give every object apiVersion, kind and metadata.name.")
	}
	if r.objects = append(r.objects, objects...); len(r.objects) > maxObjects {
		return fail.Hint(fmt.Errorf("%s: more than the limit of %d objects", place, maxObjects), splitHint)
	}
	if r.places == nil {
		r.places = map[string]string{}
	}
	for _, obj := range objects {
		ref := kube.RefOf(obj)
		if ref.Name == "" {
			return fail.Hint(fmt.Errorf("%s: the %s has only a generateName, so it cannot be found again", place, ref.Kind), "Give it a metadata.name.")
		}
		if first, taken := r.places[ref.ID()]; taken {
			return fail.Hint(fmt.Errorf("%s: %s is already defined at %s", place, ref, first), "Keep one definition.")
		}
		r.places[ref.ID()] = place
	}
	return nil
}

// result refuses an empty input, which would otherwise read as a wish to prune everything.
func (r *reader) result(name string) ([]*unstructured.Unstructured, error) {
	if len(r.objects) == 0 {
		return nil, fail.Hint(fmt.Errorf("%s holds no objects", name),
			"Check the input; folders below a folder are not read. To remove the add-on, take its entry out of the file.")
	}
	return r.objects, nil
}
