// Package backupsim stands in for rancher/backup-restore-operator v7, with a volume as its only storage and no schedules.
// Tests run it in process. The module lab/workloads links to these files, and puts them into the lab's images.
package backupsim

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// An Operator works off the Backups and Restores of one cluster.
type Operator struct {
	client    kubernetes.Interface
	dynamic   dynamic.Interface
	namespace string
	// folder is the volume, or "".
	folder string
}

// New returns the operator of a release in namespace.
func New(config *rest.Config, namespace, folder string) *Operator {
	return &Operator{kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config), namespace, folder}
}

// RunInPod takes its settings from the chart's variables.
func RunInPod(ctx context.Context, config *rest.Config) error {
	folder := ""
	if os.Getenv("DEFAULT_PERSISTENCE_ENABLED") != "" {
		folder = "/var/lib/backups"
	}
	New(config, os.Getenv("CHART_NAMESPACE"), folder).Run(ctx, time.Second, func(err error) { log.Print(err) })
	return nil
}

// PatchAccount is the one command of kubectl that the chart's hook runs.
func PatchAccount(ctx context.Context, client kubernetes.Interface, args []string) error {
	if len(args) != 7 || args[0] != "-n" || args[2] != "patch" || args[3] != "serviceaccount" || args[5] != "-p" {
		return fmt.Errorf("nothing here plays kubectl %v", args)
	}
	_, err := client.CoreV1().ServiceAccounts(args[1]).Patch(ctx, args[4], types.StrategicMergePatchType, []byte(args[6]), metav1.PatchOptions{})
	return err
}

// A request is a Backup or a Restore.
type request struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ResourceSetName            string    `json:"resourceSetName"`
		BackupFilename             string    `json:"backupFilename"`
		EncryptionConfigSecretName string    `json:"encryptionConfigSecretName"`
		Prune                      *bool     `json:"prune"`
		Schedule                   string    `json:"schedule"`
		StorageLocation            *struct{} `json:"storageLocation"`
	} `json:"spec"`
	Status status `json:"status"`
}

type status struct {
	Conditions          []condition `json:"conditions,omitempty"`
	ObservedGeneration  int64       `json:"observedGeneration,omitempty"`
	Filename            string      `json:"filename,omitempty"`
	LastSnapshotTS      string      `json:"lastSnapshotTs,omitempty"`
	RestoreCompletionTS string      `json:"restoreCompletionTs,omitempty"`
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Run tries what fails again and again, as the real one does.
func (o *Operator) Run(ctx context.Context, interval time.Duration, report func(error)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := errors.Join(o.pass(ctx, "backups", o.backUp), o.pass(ctx, "restores", o.restore)); err != nil && ctx.Err() == nil {
			report(err)
		}
	}, interval)
}

func (o *Operator) own(plural string) dynamic.ResourceInterface {
	return o.dynamic.Resource(schema.GroupVersionResource{Group: "resources.cattle.io", Version: "v1", Resource: plural})
}

func (o *Operator) pass(ctx context.Context, plural string, do func(context.Context, request) (status, error)) error {
	all, err := o.own(plural).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var errs []error
	for _, object := range all.Items {
		var r request
		if err := decode(&object, &r); err != nil || r.Status.LastSnapshotTS+r.Status.RestoreCompletionTS != "" {
			errs = append(errs, err)
			continue
		}
		var result status
		switch {
		case r.Spec.Schedule != "" || r.Spec.StorageLocation != nil:
			err = errors.New("schedules and S3 are not played")
		case o.folder == "":
			err = errors.New("no storage location is given, and the operator has none")
		default:
			result, err = do(ctx, r)
		}
		if result.Conditions = []condition{{Type: "Ready", Status: "True", Message: "Completed"}}; err != nil {
			// Setting the error turns the condition's status false again.
			result = status{Conditions: []condition{{"Reconciling", "False", "Error", err.Error()}, {Type: "Ready", Status: "Unknown", Message: "Retrying"}}}
		} else {
			result.ObservedGeneration = r.Generation
		}
		object.Object["status"], _ = runtime.DefaultUnstructuredConverter.ToUnstructured(&result)
		_, updateErr := o.own(plural).UpdateStatus(ctx, &object, metav1.UpdateOptions{})
		errs = append(errs, err, updateErr)
	}
	return errors.Join(errs...)
}

func decode(object *unstructured.Unstructured, into any) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into)
}

func now() string { return time.Now().Format(time.RFC3339) }
