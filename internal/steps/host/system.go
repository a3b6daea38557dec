package host

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

// SystemScript prints what ParseSystem reads. Other scripts start with it, to save a round trip.
//
//go:embed scripts/system.sh
var SystemScript string

// A Family is a group of distributions with one package manager.
type Family string

// The supported families.
const (
	Debian Family = "debian"
	RedHat Family = "redhat"
	SUSE   Family = "suse"
)

// PackageManager returns the program that installs the family's packages, or "" for an unsupported system.
func (f Family) PackageManager() string {
	return map[Family]string{Debian: "apt-get", RedHat: "dnf", SUSE: "zypper"}[f]
}

// System is a node's distribution and CPU type.
type System struct {
	// ID, Version and Name are os-release's ID, VERSION_ID and PRETTY_NAME.
	ID, Version, Name string
	// Family is empty for an unsupported distribution.
	Family Family
	// Base is "debian" or "ubuntu" in the Debian family, and Codename is that base's release.
	Base, Codename string
	// Machine is the output of `uname -m`.
	Machine string

	// unsupportedSUSE completes the name of a SUSE system that is not supported to a sentence that says why.
	unsupportedSUSE string
}

// ParseSystem reads the output of SystemScript.
func ParseSystem(seen Lines) System {
	s := System{ID: seen.Get("os-id"), Version: seen.Get("os-version"), Machine: seen.Get("machine")}
	s.Name = cmp.Or(seen.Get("os-name"), s.ID, "an unknown system")
	kin := append(strings.Fields(seen.Get("os-like")), s.ID)
	switch {
	case slices.Contains(kin, "ubuntu"):
		s.Family, s.Base, s.Codename = Debian, "ubuntu", seen.Get("os-codename")
	case slices.Contains(kin, "debian"):
		s.Family, s.Base, s.Codename = Debian, "debian", seen.Get("os-codename")
	case slices.Contains(kin, "rhel"), slices.Contains(kin, "centos"), slices.Contains(kin, "fedora"):
		s.Family = RedHat
	case slices.Contains(kin, "suse"), slices.Contains(kin, "opensuse"), s.ID == "sles", s.ID == "sles_sap":
		if s.unsupportedSUSE = s.judgeSUSE(seen, kin); s.unsupportedSUSE == "" {
			s.Family = SUSE
		}
	}
	return s
}

// judgeSUSE returns "" for SLES and Leap from release 15, and for the products that are built on them.
func (s System) judgeSUSE(seen Lines, kin []string) string {
	// The IDs have been suse-microos, sle-micro, sl-micro, opensuse-microos and opensuse-leap-micro.
	isMicro := slices.ContainsFunc(kin, func(id string) bool { return strings.Contains(id, "micro") })
	switch {
	case isMicro, seen.Get("os-variant") == "transactional", seen.Has("os-transactional"):
		return "is a transactional system, on whose read-only root bootstrap cannot install or update packages"
	case s.Major() > 9999: // its version is a date
		return "is a rolling release, which bootstrap cannot patch and RKE2 is not tested on"
	case s.Major() < 15, s.ID == "opensuse": // Leap 42 came before 15
		return "is too old for RKE2"
	}
	return ""
}

// Major returns the number before the first dot of Version, or 0.
func (s System) Major() int {
	text, _, _ := strings.Cut(s.Version, ".")
	major, _ := strconv.Atoi(text)
	return major
}

// Arch returns amd64 or arm64, the names that downloads use.
func (s System) Arch() (string, error) {
	switch s.Machine {
	case "x86_64", "amd64":
		return "amd64", nil
	case "aarch64", "arm64":
		return "arm64", nil
	}
	return "", fail.Hint(fmt.Errorf("the CPU type %s is not supported", s.Machine), "Use an amd64 or arm64 machine with a 64-bit system.")
}

// Supported refuses a distribution outside the families.
func (s System) Supported() error {
	switch {
	case s.Family != "":
		return nil
	case s.unsupportedSUSE != "":
		return fail.Hint(fmt.Errorf("%s %s", s.Name, s.unsupportedSUSE), "Use SLES or openSUSE Leap 15 or 16, installed with a writable root.")
	}
	return fail.Hint(fmt.Errorf("%s is not in the Debian, Red Hat or SUSE family", s.Name),
		"Use Debian, Ubuntu, RHEL, Rocky Linux, AlmaLinux, SLES, openSUSE Leap or a relative.")
}
