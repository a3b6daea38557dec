package oracle

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

const oracleLinux = "Oracle-Linux"

// An image is one that Oracle has built for one version of Kubernetes. Only its name says what is in it,
// as in Oracle-Linux-8.10-aarch64-2025.01.31-0-OKE-1.32.1-758.
type image struct {
	id, system, kubernetes string
	// release is the system's major version.
	release, build int
	arm, gpu       bool
}

// parseImages leaves out platform images and the user's own.
func parseImages(sources ...oke.NodeSourceOption) (images []image) {
	pattern := regexp.MustCompile(`^([A-Za-z-]+)-(\d+)\b.*-OKE-(\d+\.\d+\.\d+)(?:-(\d+))?$`)
	for _, source := range sources {
		option, _ := source.(oke.NodeSourceViaImageOption)
		name := value(option.SourceName)
		if parts := pattern.FindStringSubmatch(name); parts != nil {
			found := image{id: value(option.ImageId), system: parts[1], kubernetes: parts[3],
				arm: strings.Contains(name, "-aarch64-"), gpu: strings.Contains(name, "-GPU-")}
			found.release, _ = strconv.Atoi(parts[2])
			found.build, _ = strconv.Atoi(parts[4])
			images = append(images, found)
		}
	}
	return images
}

// pickImage returns the ID of the newest image that fits the machine and has that version of Kubernetes.
// It has the system of like, and its release too for as long as Oracle builds that.
func pickImage(images []image, m machine, version string, like image) (string, error) {
	fitting := slices.DeleteFunc(slices.Clone(images), func(i image) bool {
		return i.system != like.system || i.kubernetes != version || i.arm != m.isArm() || i.gpu != m.hasGPU()
	})
	if len(fitting) == 0 {
		return "", fail.Hint(fmt.Errorf("OKE has no %s image with Kubernetes %s for the shape %s", like.system, version, m.shape),
			"Choose another kubernetes_version or shape. `oci ce node-pool-options get --node-pool-option-id all` lists the images.")
	}
	if same := slices.DeleteFunc(slices.Clone(fitting), func(i image) bool { return i.release != like.release }); len(same) > 0 {
		fitting = same
	}
	return slices.MaxFunc(fitting, func(a, b image) int { return cmp.Or(a.release-b.release, a.build-b.build) }).id, nil
}
