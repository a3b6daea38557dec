// Package oracle speaks to Kubernetes Engine (OKE) on Oracle Cloud Infrastructure.
package oracle

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/oracle/oci-go-sdk/v65/common"
	oke "github.com/oracle/oci-go-sdk/v65/containerengine"

	"github.com/bootstrap-k8s/bootstrap/internal/config"
	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

// Provider returns OKE.
func Provider() cloud.Provider {
	const x86, arm = "VM.Standard.E4.Flex", "VM.Standard.A1.Flex"
	return cloud.Provider{
		CloudRules: config.CloudRules{
			Name:        "oracle",
			Title:       "Oracle Kubernetes Engine",
			HasProjects: true,
			Sizes:       config.Sizes{S: x86 + "-1ocpu-2gb", M: x86 + "-1ocpu-4gb", L: x86 + "-2ocpu-8gb"},
			ArmSizes:    config.Sizes{S: arm + "-1ocpu-2gb", M: arm + "-1ocpu-4gb", L: arm + "-2ocpu-8gb"},
			Options:     Options{},
			Resolve:     resolve,
		},
		Credentials: "Run `oci setup config` or `oci session authenticate`, and name the profile in OCI_CLI_PROFILE. " +
			"Or set OCI_CLI_TENANCY, OCI_CLI_USER, OCI_CLI_FINGERPRINT and OCI_CLI_KEY_FILE. " +
			"Oracle also refuses a clock that is five minutes off, and a region that the tenancy has not subscribed to.",
		Connect: open,
	}
}

type api struct {
	spec        cloud.Spec
	options     Options
	compartment string
	signer      common.HTTPRequestSigner
	oke         oke.ContainerEngineClient
	// identity and compute get one request each. Their packages in the SDK would add megabytes to the program.
	identity, compute common.BaseClient

	mu sync.Mutex
	// work is the last work request that was started, until it is seen to end.
	work *work
}

func open(_ context.Context, spec cloud.Spec, client *http.Client) (cloud.API, error) {
	a := &api{spec: spec}
	if err := spec.Options.Decode(&a.options); err != nil {
		return nil, err
	}
	found, err := findCredentials()
	if err != nil {
		return nil, cloud.Failure("finding the Oracle Cloud credentials", http.StatusUnauthorized, err)
	}
	// A tenancy is also its own root compartment.
	a.compartment, a.signer = cmp.Or(spec.Project, found.tenancy), common.DefaultRequestSigner(found)
	a.oke.BaseClient = a.newClient(client, "containerengine.{region}.oci.{secondLevelDomain}", "20180222")
	a.identity = a.newClient(client, "identity.{region}.oci.{secondLevelDomain}", "20160918")
	a.compute = a.newClient(client, "iaas.{region}.{secondLevelDomain}", "20160918")
	return a, nil
}

func (a *api) Project() string { return a.compartment }

func (a *api) Account(context.Context) (string, error) { return "compartment " + a.compartment, nil }
