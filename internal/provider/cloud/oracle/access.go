package oracle

import (
	"context"
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"time"

	oke "github.com/oracle/oci-go-sdk/v65/containerengine"

	"github.com/bootstrap-k8s/bootstrap/internal/provider/cloud"
)

// tokenLife is what the oci command gives its tokens. A signature is refused after five minutes.
const tokenLife = 4 * time.Minute

// Access takes the public endpoint if the cluster has one.
func (a *api) Access(ctx context.Context, c cloud.Cluster) (cloud.Access, error) {
	const doing = "getting the kubeconfig"
	live, err := a.readCluster(ctx, c.ID)
	if err != nil {
		return cloud.Access{}, err
	}
	request := oke.CreateKubeconfigRequest{ClusterId: &c.ID}
	request.TokenVersion = new("2.0.0")
	switch endpoints := value(live.Endpoints); {
	case value(endpoints.PublicEndpoint) != "":
		request.Endpoint = oke.CreateClusterKubeconfigContentDetailsEndpointPublicEndpoint
	case value(endpoints.PrivateEndpoint) != "":
		request.Endpoint = oke.CreateClusterKubeconfigContentDetailsEndpointPrivateEndpoint
	}
	answer, err := call(ctx, doing, a.oke.CreateKubeconfig, request)
	if err != nil {
		return cloud.Access{}, err
	}
	defer func() { _ = answer.Content.Close() }()
	kubeconfig, err := io.ReadAll(answer.Content)
	if err != nil {
		return cloud.Access{}, failure(doing, err)
	}
	access, err := cloud.AccessFrom(kubeconfig)
	if err != nil {
		return cloud.Access{}, err
	}
	access.Expires = time.Now().Add(tokenLife)
	access.Token, err = a.token(ctx, c.ID)
	return access, failure("signing a token", err)
}

// token is a signed request that is never sent, as `oci ce cluster generate-token` makes it. The cluster has its
// signature checked to learn who is calling. The cluster's ID is part of what is signed, so that no other accepts it.
func (a *api) token(ctx context.Context, id string) (string, error) {
	address := url.URL{Scheme: "https", Host: "containerengine." + a.spec.Location + ".oraclecloud.com", Path: "/cluster_request/" + id}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	if err := a.signer.Sign(request); err != nil {
		return "", err
	}
	address.RawQuery = url.Values{"authorization": request.Header["Authorization"], "date": request.Header["Date"]}.Encode()
	return base64.URLEncoding.EncodeToString([]byte(address.String())), nil
}
