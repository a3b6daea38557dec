package host

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

// readSystem runs the script that nodes run, on an os-release with these lines.
func readSystem(t *testing.T, fields ...string) System {
	t.Helper()
	file := filepath.Join(t.TempDir(), "os-release")
	require.NoError(t, os.WriteFile(file, []byte(strings.Join(fields, "\n")+"\n"), 0o600))
	output, err := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(SystemScript, "/etc/os-release", file)).Output()
	require.NoError(t, err)
	return ParseSystem(ParseLines(string(output)))
}

// The fields are those of the real files. SLES 15 for SAP has the same file as SLES.
func TestSLESAndLeapAreSupported(t *testing.T) {
	for name, c := range map[string]struct {
		major  int
		fields []string
	}{
		"SUSE Linux Enterprise Server 15 SP6": {15, []string{`VERSION="15-SP6"`, `VERSION_ID="15.6"`, `ID="sles"`, `ID_LIKE="suse"`}},
		"SUSE Linux Enterprise Server 15 SP7": {15, []string{`VERSION="15-SP7"`, `VERSION_ID="15.7"`, `ID="sles"`, `ID_LIKE="suse"`}},
		"SUSE Linux Enterprise Server 16.0":   {16, []string{`VARIANT_ID="server"`, `VERSION_ID="16.0"`, `ID="sles"`, `ID_LIKE="suse opensuse"`}},
		"openSUSE Leap 15.6":                  {15, []string{`ID="opensuse-leap"`, `ID_LIKE="suse opensuse"`, `VERSION_ID="15.6"`}},
		"openSUSE Leap 16.0":                  {16, []string{`ID="opensuse-leap"`, `ID_LIKE="suse opensuse"`, `VERSION_ID="16.0"`}},
	} {
		system := readSystem(t, append(c.fields, `PRETTY_NAME="`+name+`"`)...)
		require.NoError(t, system.Supported(), name)
		assert.Equal(t, []any{name, SUSE, c.major}, []any{system.Name, system.Family, system.Major()})
	}
}

func TestOtherSUSESystemsAreToldWhyNot(t *testing.T) {
	for want, fields := range map[string][]string{
		"SUSE Linux Enterprise Micro 5.1 is a transactional system": {
			`VERSION_ID="5.1"`, `PRETTY_NAME="SUSE Linux Enterprise Micro 5.1"`, `ID="suse-microos"`, `ID_LIKE="suse"`},
		"SUSE Linux Enterprise Micro 5.5 is a transactional system": {
			`VERSION_ID="5.5"`, `PRETTY_NAME="SUSE Linux Enterprise Micro 5.5"`, `ID="sle-micro"`, `ID_LIKE="suse"`, `VARIANT_ID="sle-micro"`},
		"SUSE Linux Micro 6.2 is a transactional system": {
			`PRETTY_NAME="SUSE Linux Enterprise Server 16.0"`, `VARIANT_ID="transactional"`, `VERSION_ID="16.0"`, `ID="sles"`,
			`ID_LIKE="suse opensuse sle-micro sl-micro microos opensuse-microos"`, `SUSE_PRETTY_NAME="SUSE Linux Micro 6.2"`},
		"opensuse-microos is a transactional system":    {`ID="opensuse-microos"`, `ID_LIKE="suse opensuse opensuse-tumbleweed"`},
		"opensuse-leap-micro is a transactional system": {`ID="opensuse-leap-micro"`, `ID_LIKE="suse opensuse opensuse-leap"`},
		"openSUSE Tumbleweed is a rolling release": {
			`# VERSION="20240823"`, `ID="opensuse-tumbleweed"`, `ID_LIKE="opensuse suse"`, `VERSION_ID="20240823"`, `PRETTY_NAME="openSUSE Tumbleweed"`},
		"SUSE Linux Enterprise Server 12 SP5 is too old": {`VERSION_ID="12.5"`, `PRETTY_NAME="SUSE Linux Enterprise Server 12 SP5"`, `ID="sles"`},
		"SUSE Linux Enterprise Server for SAP Applications 12 SP2 is too old": {
			`VERSION_ID="12.2"`, `PRETTY_NAME="SUSE Linux Enterprise Server for SAP Applications 12 SP2"`, `ID="sles_sap"`},
		"openSUSE Leap 42.3 is too old": {`ID=opensuse`, `ID_LIKE="suse"`, `VERSION_ID="42.3"`, `PRETTY_NAME="openSUSE Leap 42.3"`},
	} {
		system := readSystem(t, fields...)
		require.ErrorContains(t, system.Supported(), want)
		assert.Contains(t, fail.HintOf(system.Supported()), "SLES or openSUSE Leap")
		assert.Empty(t, system.Family, "%s would get packages", system.Name)
	}
}
