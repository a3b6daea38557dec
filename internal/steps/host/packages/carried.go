package packages

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/bundle"
	"github.com/bootstrap-k8s/bootstrap/internal/ssh"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

//go:embed scripts/installed.sh
var installedScript string

// Installed returns the names of a node's packages, and of all that they provide.
func Installed(ctx context.Context, node host.Node) (map[string]bool, error) {
	result, err := node.SSH.RunBatched(ctx, ssh.Command{Script: installedScript})
	installed := map[string]bool{}
	for name := range strings.FieldsSeq(string(result.Stdout)) {
		installed[name] = true
	}
	return installed, err
}

// osOf is the value of --os for a system.
func osOf(system host.System) string {
	if system.Family == host.Debian {
		return system.Base + "/" + system.Codename
	}
	return fmt.Sprintf("%s/%d", system.ID, system.Major())
}

// Carried returns the files of a bundle with which a node can install a package of FromDistribution. apt also gets those
// that the node has, in case it needs a newer one. dnf would upgrade them unasked, and so gets only what is missing.
func Carried(from *bundle.Bundle, system host.System, installed map[string]bool, name string) (files []bundle.File, _ error) {
	arch, err := system.Arch()
	if err != nil {
		return nil, err
	}
	if system.Family == host.SUSE {
		return nil, fail.Hint(fmt.Errorf("the package %s is missing, and a bundle holds no packages of %s", name, system.Name),
			"Put it into the machine's image, or install it from its media.")
	}
	held := map[string]bundle.File{}
	for _, file := range from.Files {
		if p := file.Package; p != nil && p.System == osOf(system) && p.Arch == arch {
			held[p.Name] = file
		}
	}
	if held[name].Package == nil {
		return nil, fail.Hint(fmt.Errorf("the bundle %s lacks the package %s for --os %s --arch %s", from.Path, name, osOf(system), arch),
			"Make a new one with those flags, from this configuration. "+
				"Or put the package into the machine's image, or install it from its media.")
	}
	var unmet []string
	files = []bundle.File{held[name]}
	for i := 0; i < len(files); i++ {
		for _, requirement := range files[i].Package.Requires {
			choice := strings.Split(requirement, "|")
			met, next := slices.ContainsFunc(choice, func(name string) bool { return installed[name] }), held[choice[0]]
			switch {
			case next.Package == nil && !met && !installed[files[i].Package.Name]:
				unmet = append(unmet, choice[0])
			case next.Package != nil && (!met || system.Family == host.Debian) && !slices.Contains(files, next):
				files = append(files, next)
			}
		}
	}
	if len(unmet) > 0 {
		return nil, fail.Hint(fmt.Errorf("installing %s needs packages of %s that the node lacks: %s",
			name, system.Name, strings.Join(slices.Compact(slices.Sorted(slices.Values(unmet))), ", ")),
			"Put them into the machine's image, or install them from its media.")
	}
	return files, nil
}

// Extension is how the name of a package's file must end.
func Extension(family host.Family) string {
	return map[host.Family]string{host.Debian: ".deb", host.RedHat: ".rpm"}[family]
}

// Upload copies a bundle's package to a node.
func Upload(ctx context.Context, from *bundle.Bundle, file bundle.File, node host.Node, path string) error {
	content, size, err := from.Read(file.Name)
	if err != nil {
		return err
	}
	return node.SSH.Upload(ctx, ssh.Upload{Path: path, Mode: 0o644, Content: content, Size: size, Root: true,
		Progress: func(sent int64) { step.Progress(ctx, "uploading "+file.Package.Name, sent, size) }})
}
