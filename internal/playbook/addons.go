package playbook

import (
	"context"

	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

const (
	scriptKind = "script"
	fileKind   = "file"
)

func addonKinds() map[string]kind { return map[string]kind{} }

func (b *builder) builtIn(context.Context, entry) ([]step.Task, error) { return nil, nil }
func (b *builder) prune(context.Context, entry) ([]step.Task, error)   { return nil, nil }
