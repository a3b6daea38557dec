package docker

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/steps/host"
)

// The packages of Docker CE.
const (
	ceEngine  = "docker-ce"
	ceClient  = "docker-ce-cli"
	ceRuntime = "containerd.io"
)

// A packagePlan is the package manager's part of the work.
type packagePlan struct {
	// engine is the package that holds dockerd, or "" where the packages are not ours to manage.
	engine string
	// install is set for a first installation, an upgrade and one that was interrupted.
	install, upgrade bool
	hold             bool
	warning          string
}

// managed lists the packages that are installed and held.
func (p packagePlan) managed() []string {
	if p.engine == ceEngine {
		return []string{ceEngine, ceClient, ceRuntime}
	}
	return []string{p.engine}
}

func (s Spec) planPackages(found Installation) (packagePlan, error) {
	if found.system.Family == host.SUSE {
		return packagePlan{}, fail.Hint(fmt.Errorf("bootstrap does not set up Docker or RKE 1 on %s", found.system.Name), useRKE2)
	}
	if err := refuseImpostor(found.impostor); err != nil {
		return packagePlan{}, err
	}
	engine, err := s.enginePackage(found.system)
	switch {
	case found.version != "" && !found.packages.Has(engine):
		return s.useAsFound(found)
	case err != nil:
		return packagePlan{}, err
	}
	plan := packagePlan{engine: engine}
	plan.install = slices.ContainsFunc(plan.managed(), func(name string) bool {
		return !found.packages.Has(name) || slices.Contains(found.unfinished, name)
	})
	if found.packages.Has(engine) {
		if found.version == "" && !plan.install {
			return plan, fail.Hint(fmt.Errorf("the package %s is installed, but dockerd is missing", engine), "Reinstall or remove that package.")
		}
		if plan.upgrade, err = s.needsUpgrade(found.packages.Get(engine)); err != nil {
			return plan, err
		}
		plan.warning = unpatchedWarning(engine, found)
	} else if err := s.refuseRelease(engine, found.system); err != nil {
		return plan, err
	}
	if engine == ceEngine && !found.packages.Has(ceRuntime) {
		if err := refuseRivals(found); err != nil {
			return plan, err
		}
	}
	plan.install = plan.install || plan.upgrade
	plan.hold = plan.install || slices.ContainsFunc(plan.managed(), func(name string) bool { return !slices.Contains(found.held, name) })
	return plan, nil
}

// useAsFound keeps a Docker from another source, since replacing it would stop its containers.
func (s Spec) useAsFound(found Installation) (packagePlan, error) {
	var plan packagePlan
	if !parseVersion(found.version).within(parseVersion(s.Config.Version)) {
		return plan, fail.Hint(fmt.Errorf("docker.version is %s, but the node has Docker %s from another source", s.Config.Version, found.version),
			"Remove that Docker from the node, or replace docker.version by docker.source: existing.")
	}
	if s.Config.Source != config.DockerExisting {
		plan.warning = fmt.Sprintf("Docker %s does not come from docker.source, so it is used as it is and not held. Set docker.source: existing to say so.", found.version)
	}
	return plan, s.refuseVersion(found.version)
}

func (s Spec) needsUpgrade(installed string) (bool, error) {
	have, wanted := parseVersion(installed), parseVersion(s.Config.Version)
	shown := versionPattern.FindStringSubmatch(installed)
	if shown != nil {
		installed = shown[1]
	}
	switch {
	case have.within(wanted):
		return false, s.refuseVersion(installed)
	case slices.Compare(have, wanted) > 0:
		return false, fail.Hint(fmt.Errorf("docker.version is %s, but the node has the newer %s", s.Config.Version, installed),
			"bootstrap never downgrades Docker. Change docker.version, or remove Docker from the node.")
	}
	return true, s.refuseVersion(s.Config.Version)
}

func (s Spec) enginePackage(system host.System) (string, error) {
	if s.Config.Source == config.DockerExisting {
		return "", fail.Hint(errors.New("docker.source is existing, but Docker is not installed"), "Install Docker on the node, or set docker.source: docker-ce.")
	}
	if err := system.Supported(); err != nil {
		return "", err
	}
	distro := s.Config.Source == config.DockerDistro
	switch {
	case !distro && system.ID == "amzn":
		return "", fail.Hint(fmt.Errorf("there is no Docker CE repository for %s", system.Name), "Set docker.source: distro.")
	case !distro:
		return ceEngine, nil
	case system.Family == host.Debian:
		return "docker.io", nil
	case system.ID == "fedora":
		return "moby-engine", nil
	case system.ID == "amzn":
		return "docker", nil
	}
	return "", fail.Hint(fmt.Errorf("%s has no Docker package of its own", system.Name), "Set docker.source: docker-ce.")
}

func refuseImpostor(impostor string) error {
	switch impostor {
	case "podman":
		return fail.Hint(errors.New("the docker command is Podman, which RKE cannot use"), "Remove the package podman-docker.")
	case "snap":
		return fail.Hint(errors.New("the Docker snap is installed, and cannot mount the directories that RKE needs"), "Run `snap remove docker` on the node.")
	}
	return nil
}

// refuseRivals names the packages that containerd.io would displace. Something else may run on them, so
// removing them is left to the user.
func refuseRivals(found Installation) error {
	var rivals []string
	manager := "apt-get"
	switch {
	case found.system.Family == host.Debian:
		rivals = []string{"containerd", "runc"}
	case found.system.Major() == 8 && found.packages.Has("runc"): // dnf replaces runc by itself, unless these need it
		rivals, manager = []string{"podman", "buildah"}, "dnf"
	}
	if rivals = slices.DeleteFunc(rivals, func(name string) bool { return !found.packages.Has(name) }); len(rivals) == 0 {
		return nil
	}
	return fail.Hint(fmt.Errorf("the package %s of Docker CE cannot be installed beside %s", ceRuntime, strings.Join(rivals, " and ")),
		"If nothing on the node needs them, run `%s remove %s` there.", manager, strings.Join(rivals, " "))
}
