package oracle

import (
	"fmt"
	"regexp"
	"strconv"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

// A machine is a shape and, if that is flexible, its size. A pool's type spells both, as in VM.Standard.E4.Flex-2ocpu-8gb.
type machine struct {
	shape            string
	ocpus, gigabytes int
}

func parseMachine(text string) (m machine, ok bool) {
	const shape, size = `(?:VM|BM)(?:\.\w+(?:-[a-z]\w*)?)+`, `-([1-9]\d{0,3})ocpu-([1-9]\d{0,4})gb`
	parts := regexp.MustCompile(`(?i)^(` + shape + `)(?:` + size + `)?$`).FindStringSubmatch(text)
	if parts == nil {
		return m, false
	}
	m.shape = parts[1]
	m.ocpus, _ = strconv.Atoi(parts[2]) // without a size, both are zero
	m.gigabytes, _ = strconv.Atoi(parts[3])
	return m, true
}

func machineOf(pool oke.NodePool) machine {
	m := machine{shape: value(pool.NodeShape)}
	if size := value(pool.NodeShapeConfig); m.isFlexible() {
		m.ocpus, m.gigabytes = int(value(size.Ocpus)), int(value(size.MemoryInGBs))
	}
	return m
}

func (m machine) String() string {
	if m.ocpus == 0 {
		return m.shape
	}
	return fmt.Sprintf("%s-%docpu-%dgb", m.shape, m.ocpus, m.gigabytes)
}

func (m machine) isFlexible() bool { return cloud.Matches(`(?i).*\.(Flex|Generic)`, m.shape) }

// isArm knows the Ampere and the Grace shapes. In VM.GPU.A10.1, the A10 is the GPU.
func (m machine) isArm() bool {
	return cloud.Matches(`(?i)(VM|BM)\.(Standard\.(A\d|Ampere)|GPU\.GB\d).*`, m.shape)
}

func (m machine) hasGPU() bool { return cloud.Matches(`(?i)(VM|BM)\.GPU.*`, m.shape) }
