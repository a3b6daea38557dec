package rancher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
)

var errRejected = errors.New("the server rejects the admin password")

// loginRoutes puts first the route that a version prefers. 2.13 brought the newer one, and from 2.14 the older can be switched off.
func loginRoutes(version string) [2]string {
	const older, newer = "/v3-public/localProviders/local?action=login", "/v1-public/login"
	if since(version, "2.13.0-0") {
		return [2]string{newer, older}
	}
	return [2]string{older, newer}
}

// logInAndOut proves the password, and leaves no session behind.
func (v probeClient) logInAndOut(ctx context.Context, routes [2]string, password string) error {
	session, err := v.logIn(ctx, routes, password)
	if err != nil {
		return err
	}
	return v.logOut(ctx, session)
}

// logIn returns the header of a session.
func (v probeClient) logIn(ctx context.Context, routes [2]string, password string) (http.Header, error) {
	login := map[string]string{"type": "localProvider", "username": "admin", "password": password, "description": "bootstrap"}
	credentials, _ := json.Marshal(login) // text always encodes
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}
	got, err := v.request(ctx, http.MethodPost, v.url("https", routes[0]), header, credentials)
	if err == nil && got.status == http.StatusNotFound {
		got, err = v.request(ctx, http.MethodPost, v.url("https", routes[1]), header, credentials)
	}
	var session struct {
		Token string `json:"token"`
	}
	switch {
	case err != nil:
		return nil, err
	case got.status == http.StatusUnauthorized:
		// Rancher answers before it has created the admin.
		return nil, fail.Transient(fail.Hint(errRejected, "If an earlier Rancher left its admin here, log in with that password and set the server URL; bootstrap then needs no login."))
	case got.status/100 != 2 || json.Unmarshal(got.body, &session) != nil || session.Token == "":
		return nil, fail.Transient(fmt.Errorf("logging in at %s: status %d", v.endpoint.Name, got.status))
	}
	header.Set("Authorization", "Bearer "+session.Token)
	return header, nil
}

func (v probeClient) logOut(ctx context.Context, session http.Header) error {
	got, err := v.request(ctx, http.MethodPost, v.url("https", "/v3/tokens?action=logout"), session, []byte("{}"))
	if err == nil && got.status/100 != 2 {
		err = fail.Transient(fmt.Errorf("logging out at %s: status %d", v.endpoint.Name, got.status))
	}
	return err
}
