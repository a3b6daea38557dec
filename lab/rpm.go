package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// An RPM is an empty package of a test. Requires is "" or like "name >= 2", and Post is a shell script.
type RPM struct{ Name, Version, Requires, Provides, Post string }

// OfferRPMs makes /srv/offers on the machine a repository of these packages, with their files in noarch/.
// It works once for a machine, whose package manager has yet to hear of it.
func (m *Machine) OfferRPMs(t testing.TB, offers ...RPM) {
	t.Helper()
	dir := t.TempDir()
	build := []string{"--quiet", "-bb", "--define", "_topdir " + dir}
	for i, o := range offers {
		spec := fmt.Sprintf("Name: %s\nVersion: %s\nRelease: 1\nSummary: s\nLicense: BSD\nBuildArch: noarch\n", o.Name, o.Version)
		for _, part := range [][2]string{{"Requires: ", o.Requires}, {"Provides: ", o.Provides}, {"%description\n", "s"}, {"%post\n", o.Post}} {
			if part[1] != "" {
				spec += part[0] + part[1] + "\n"
			}
		}
		file := filepath.Join(dir, fmt.Sprint(i, ".spec"))
		if err := os.WriteFile(file, []byte(spec+"%files\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		build = append(build, file)
	}
	for _, cmd := range []*exec.Cmd{
		exec.CommandContext(t.Context(), "rpmbuild", build...), exec.CommandContext(t.Context(), "createrepo_c", "--no-database", dir+"/RPMS"),
	} {
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	root, err := m.Root()
	if err == nil {
		err = os.CopyFS(root+"/srv/offers", os.DirFS(dir+"/RPMS"))
	}
	if err != nil {
		t.Fatal(err)
	}
}
