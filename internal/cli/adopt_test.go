package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAdoptSaysWhichFormAnEngineTakes(t *testing.T) {
	offline(t, "")
	f := folder{t}
	assert.Contains(t, f.run(exitError, "adopt"), "needs the cluster's nodes, or a folder")
	assert.Contains(t, f.run(exitError, "adopt", ".", "--provider", "rke2"), "adopted from its nodes")
	assert.Contains(t, f.run(exitError, "adopt", "--provider", "rke", "--node-ips", "127.0.0.1:9"), "adopted from the folder")
	assert.Contains(t, f.run(exitError, "adopt", "."), "holds no usable RKE state")
	assert.Contains(t, f.run(exitError, "adopt", "--node-ips", "127.0.0.1:9", "127.0.0.2:9"), "there is no folder 127.0.0.2:9")

	said := f.run(exitError, "adopt", "--node-ips", "127.0.0.1:9", "--ssh-config", "none")
	assert.Contains(t, said, "looking at 127.0.0.1")
	assert.NotContains(t, said, "warning")
	assert.NoFileExists(t, "bootstrap.yaml")

	f.shell("touch bootstrap.yaml")
	assert.Contains(t, f.run(exitError, "adopt", "--node-ips", "127.0.0.1:9"), "exists already")
}
