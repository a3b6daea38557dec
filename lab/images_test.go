package lab_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
)

func TestSnapshotsRestoreARealEtcd(t *testing.T) {
	lab.Require(t)
	output, err := exec.CommandContext(t.Context(), "unshare", "--net", "--pid", "--kill-child",
		"sh", "testdata/snapshots.sh", cache.Default().Path(), t.TempDir()).CombinedOutput()
	require.NoError(t, err, "%s", output)
}
