package migrate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/kube"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/rancher"
)

var (
	resources  = schema.GroupVersion{Group: "resources.cattle.io", Version: "v1"}
	management = schema.GroupVersion{Group: "management.cattle.io", Version: "v3"}
)

const (
	// fullSet has the Secrets, which rancher-resource-set-basic lacks.
	fullSet = "rancher-resource-set-full"
	keyFile = "encryption-provider-config.yaml"
	// keyFormat covers every kind: tokens and password hashes are not in Secrets.
	keyFormat = `{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
 "resources": [{"resources": ["*.*"], "providers": [{"aesgcm": {"keys": [{"name": "migration", "secret": %q}]}}]}]}
`
	// generationAnnotation holds that of the stopped Deployment, when the Backup was made.
	generationAnnotation = kube.Domain + "rancher-generation"

	// operatorTime allows for a Rancher with very many objects. The operator shows no progress.
	operatorTime = 2 * time.Hour
	// retryTime is how long it may fail. It would go on trying for ever.
	retryTime = 3 * time.Minute
)

func patient(a action) []step.Task { return []step.Task{{Step: step.New(a), Timeout: operatorTime}} }

// newKey returns the text with which the operator encrypts, and the secret in it.
func newKey() (text []byte, secret string) {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	secret = base64.StdEncoding.EncodeToString(key)
	return fmt.Appendf(nil, keyFormat, secret), secret
}

// shareKey makes a key in the old cluster, and gives the new one the same. It is stored nowhere else.
func (m *Migration) shareKey() action {
	var old []byte
	read := func(ctx context.Context, s *Side) ([]byte, error) {
		secret, err := s.API.Secret(ctx, operatorNamespace, name)
		return cmp.Or(secret, &corev1.Secret{}).Data[keyFile], err
	}
	put := func(ctx context.Context, s *Side) error {
		return s.API.PutSecret(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: operatorNamespace, Name: name},
			Data: map[string][]byte{keyFile: old}})
	}
	return action{observe: func(ctx context.Context) (diff step.Diff, err error) {
		if old, err = read(ctx, m.Old); err != nil {
			return diff, err
		}
		copied, err := read(ctx, m.New)
		if old == nil || !bytes.Equal(old, copied) {
			diff.Add(step.Create, "Secret "+operatorNamespace+"/"+name+" in both clusters", "the key that encrypts the operator's file")
		}
		return diff, err
	}, apply: func(ctx context.Context) error {
		if old == nil {
			var secret string
			old, secret = newKey()
			m.Hide(secret)
			if err := put(ctx, m.Old); err != nil {
				return err
			}
		}
		return put(ctx, m.New)
	}}
}

// A request is a Backup or a Restore.
type request struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              requestSpec `json:"spec"`
	Status            status      `json:"status,omitzero"`
}

type requestSpec struct {
	ResourceSet string `json:"resourceSetName,omitempty"`
	File        string `json:"backupFilename,omitempty"`
	Prune       *bool  `json:"prune,omitempty"`
	Key         string `json:"encryptionConfigSecretName"`
}

type status struct {
	Conditions []condition `json:"conditions,omitempty"`
	File       string      `json:"filename,omitempty"`
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (s status) is(kind string) bool {
	return slices.ContainsFunc(s.Conditions, func(c condition) bool { return c.Type == kind && c.Status == string(metav1.ConditionTrue) })
}

func (m *Migration) requestRef(kind string) kube.Ref {
	return kube.Ref{APIVersion: resources.String(), Kind: kind, Name: "bootstrap-" + m.Record.ID}
}

// readRequest returns nil if there is none.
func (m *Migration) readRequest(ctx context.Context, s *Side, kind string) (*request, error) {
	live, err := s.API.Get(ctx, m.requestRef(kind))
	if live == nil {
		return nil, err
	}
	r := &request{}
	return r, runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, r)
}

// request is the step that has a cluster's operator do one thing, and waits for it.
func (m *Migration) request(s *Side, kind, detail string, fill func(context.Context, *request) error) action {
	ref := m.requestRef(kind)
	var failing time.Time
	return action{observe: func(ctx context.Context) (diff step.Diff, _ error) {
		r, err := m.readRequest(ctx, s, kind)
		if r == nil {
			diff.Add(step.Create, s.in(ref.String()), "%s", detail)
		}
		if r == nil || err != nil || r.Status.is("Ready") {
			return diff, err
		}
		diff.Waiting = "the operator to complete the " + s.in(ref.String())
		i := slices.IndexFunc(r.Status.Conditions, func(c condition) bool { return c.Reason == "Error" })
		if i < 0 {
			return diff, nil
		}
		diff.Waiting += "; so far: " + r.Status.Conditions[i].Message
		if failing = cmp.Or(failing, time.Now()); time.Since(failing) > retryTime {
			err = fail.Hint(fmt.Errorf("the %s fails: %s", s.in(ref.String()), r.Status.Conditions[i].Message),
				"The operator goes on trying. `kubectl -n %s logs deployment/%s` shows why it fails.", operatorNamespace, operatorChart)
		}
		return diff, err
	}, apply: func(ctx context.Context) error {
		r := request{TypeMeta: metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: kind}, ObjectMeta: metav1.ObjectMeta{Name: ref.Name}}
		r.Spec.Key = name
		if err := fill(ctx, &r); err != nil {
			return err
		}
		object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&r)
		if err == nil {
			_, err = s.API.Create(ctx, &unstructured.Unstructured{Object: object}, metav1.CreateOptions{})
		}
		return err
	}, explain: func(ctx context.Context) string { return s.API.Explain(ctx, operatorNamespace, "") }}
}

func (m *Migration) generation(ctx context.Context) (string, error) {
	live, err := readDeployment(ctx, m.Old.API, rancher.Release)
	if live == nil {
		return "", err
	}
	return strconv.FormatInt(live.Generation, 10), nil
}

// export comes after the stop, so that Rancher has taken no write that the backup lacks.
func (m *Migration) export() action {
	return m.request(m.Old, "Backup", "all of Rancher's objects, encrypted", func(ctx context.Context, r *request) error {
		generation, err := m.generation(ctx)
		r.Spec.ResourceSet, r.Annotations = fullSet, map[string]string{generationAnnotation: generation}
		return err
	})
}

// exported names the backup's file. It refuses if someone has started the old Rancher since, however briefly.
func (m *Migration) exported(ctx context.Context) (file string, _ error) {
	backup, err := m.readRequest(ctx, m.Old, "Backup")
	if err != nil {
		return "", err
	}
	generation, err := m.generation(ctx)
	switch {
	case err != nil:
		return "", err
	case backup == nil || backup.Status.File == "" || strings.Contains(backup.Status.File, "/"):
		return "", m.errDiverged("the " + m.Old.in(m.requestRef("Backup").String()) + " names no file")
	case backup.Annotations[generationAnnotation] != generation:
		return "", m.errDiverged("the " + m.Old.in(titleOf(rancher.Release)) + " was changed after the backup, which may lack what Rancher has written since")
	}
	return backup.Status.File, nil
}

func (m *Migration) carry() action {
	var file string
	var source fileInfo
	return action{observe: func(ctx context.Context) (diff step.Diff, err error) {
		if file, err = m.exported(ctx); err != nil {
			return diff, err
		}
		if source, err = m.Old.Folder.stat(ctx, file); err != nil {
			return diff, err
		} else if source.size == 0 {
			return diff, m.errDiverged(fmt.Sprintf("the operator's file is not in %s on %s", m.Old.Folder.Path, m.Old.Folder.Node))
		}
		copied, err := m.New.Folder.stat(ctx, file)
		if copied != source {
			diff.Add(step.Create, "the operator's file on "+m.New.Folder.Node, "%.1f MiB, from %s", float64(source.size)/(1<<20), m.Old.Folder.Node)
		}
		return diff, err
	}, apply: func(ctx context.Context) error {
		if _, err := m.Old.Folder.list(ctx, file); err != nil {
			if _, ran := errors.AsType[*ssh.ExitError](err); ran {
				return m.errDiverged(fmt.Sprintf("the operator's file on %s is damaged, as when the disk is full: %v", m.Old.Folder.Node, err))
			}
			return err
		}
		return m.Old.Folder.copyTo(ctx, m.New.Folder, file, source.size)
	}}
}

// restore must not prune, which would delete the new cluster's own objects that the set selects.
func (m *Migration) restore() action {
	return m.request(m.New, "Restore", "from that file", func(ctx context.Context, r *request) (err error) {
		r.Spec.Prune = new(false)
		if r.Spec.File, err = m.exported(ctx); err != nil {
			return err
		}
		return m.markRestored(ctx)
	})
}

// markRestored records that the new cluster is no longer free of Rancher's objects.
func (m *Migration) markRestored(ctx context.Context) error {
	before, err := ReadRecord(ctx, m.New.API)
	if err = cmp.Or(err, m.requirePhase(m.New, before, Preparing)); err != nil || before.Restored {
		return err
	}
	next := before
	next.Restored = true
	return m.New.write(ctx, before, next)
}
