package lab

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/bootstrap-k8s/bootstrap/lab/internal/build"
	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
)

// Require skips the test where no lab can start, or where only some parts are built, as after `make demo`.
// Under CI=true it fails instead.
func Require(t testing.TB) {
	t.Helper()
	skipOn(t, Available())
	skipOn(t, build.Complete(cache.Default()))
}

// Start brings up a lab that lasts as long as the test.
func Start(t testing.TB, options Options) *Lab {
	t.Helper()
	Require(t)
	l, err := Up(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := l.Down(); err != nil {
			t.Error(err)
		}
	})
	return l
}

// Tool returns the path of a real program: kube-apiserver, kube-controller-manager, kubectl, helm,
// etcd, docker-registry, rke, tofu, moto_server, weed, wharfie-pull, pebble or cert-manager.
// It needs no root, and skips like Require if it is absent.
func Tool(t testing.TB, name string) string {
	t.Helper()
	skipOn(t, cache.Default().CheckOwner())
	for _, part := range []string{"kubernetes", "servers", "rke", "tofu", "moto", "seaweedfs", "wharfie", "pebble", "certmanager"} {
		path := cache.Default().Path(part, "bin", name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	skipOn(t, fmt.Errorf("%s is not in %s: run `go run ./lab/cmd/lab build`", name, cache.Default()))
	return ""
}

// Etcd returns the path of the etcd that RKE runs, for 3.5, or that RKE2 runs, for 3.6. It skips like Tool.
func Etcd(t testing.TB, version string) string {
	t.Helper()
	skipOn(t, cache.Default().CheckOwner())
	dir, err := cache.Default().Part("etcd")
	skipOn(t, err)
	return dir + "/" + version + "/etcd"
}

// MustRun is Run for a test, which it ends if the script fails.
func (m *Machine) MustRun(t testing.TB, script string) string {
	t.Helper()
	output, err := m.Run(script)
	if err != nil {
		t.Fatalf("%v\nscript: %s\noutput: %s", err, script, output)
	}
	return output
}

// BecomeRedHat makes a fresh machine pass for Rocky Linux 9: its os-release says so, and Debian's
// builds of dnf and rpm take the place of apt and dpkg.
func (m *Machine) BecomeRedHat(t testing.TB) {
	t.Helper()
	m.unpack(t, "redhat")
	m.MustRun(t, "sh /usr/share/lab/become-redhat.sh")
}

// BecomeSUSE makes a fresh machine pass for openSUSE Leap 15.6, with Debian's builds of zypper and rpm.
// As there, /bin/sh is bash, and /usr/local is a mount point that sudo leaves out of PATH.
func (m *Machine) BecomeSUSE(t testing.TB) {
	t.Helper()
	m.BecomeRedHat(t)
	m.unpack(t, "zypper", "--skip-old-files")
	m.unpack(t, "suse")
	m.MustRun(t, "sh /usr/share/lab/become-suse.sh")
}

// OfferDeb adds an empty package to a repository on the machine itself. needs is "" or like "name >= 2",
// and postinst is a shell script. apt has yet to read the list.
func (m *Machine) OfferDeb(t testing.TB, name, version, needs, postinst string) {
	t.Helper()
	control := fmt.Sprintf("Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: lab\nDescription: a test's\n", name, version)
	if other, least, found := strings.Cut(needs, " "); found {
		control += "Depends: " + other + " (" + least + ")\n"
	}
	const script = `set -e; mkdir -p /srv/offers; cd /srv/offers; mkdir -p -m 755 new/DEBIAN
		printf %s "$2" >new/DEBIAN/control; printf '#!/bin/sh\n%s\n' "$3" >new/DEBIAN/postinst; chmod 755 new/DEBIAN/postinst
		dpkg-deb --build new "$1"; rm -r new
		printf '%sFilename: ./%s\nSize: %s\nSHA256: %s\n\n' "$2" "$1" "$(stat -c %s "$1")" "$(sha256sum <"$1" | cut -c 1-64)" >>Packages
		echo 'deb [trusted=yes] file:/srv/offers ./' >/etc/apt/sources.list.d/offers.list`
	cmd := m.Command(t.Context(), "sh", "-c", script, "sh", name+"_"+version+".deb", control, postinst)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("on %s: %v: %s", m.Name, err, output)
	}
}

// unpack lays a part's archive over the machine.
func (m *Machine) unpack(t testing.TB, part string, flags ...string) {
	t.Helper()
	dir, err := m.lab.cache.Part(part)
	skipOn(t, err)
	archive, err := os.Open(dir + "/" + part + ".tar")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = archive.Close() }()
	unpack := m.Command(t.Context(), "tar", append(flags, "-x", "--keep-directory-symlink", "-C", "/")...)
	unpack.Stdin = archive
	if output, err := unpack.CombinedOutput(); err != nil {
		t.Fatalf("on %s: %v: %s", m.Name, err, output)
	}
}

func skipOn(t testing.TB, missing error) {
	t.Helper()
	switch {
	case missing == nil:
	case os.Getenv("CI") == "true":
		t.Fatal(missing)
	default:
		t.Skip(missing)
	}
}
