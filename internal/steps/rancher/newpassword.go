package rancher

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/bootstrap-k8s/bootstrap/internal/base/fail"
	"github.com/bootstrap-k8s/bootstrap/internal/state"
	"github.com/bootstrap-k8s/bootstrap/internal/step"
)

// ReplacePassword gives the admin next in place of the password that the state directory or the cluster holds. The
// caller has stored next, so that a run which is cut off can find out that it is the admin's already.
func (a *Admin) ReplacePassword(ctx context.Context, next string) error {
	a.Password.Hide(next)
	held, err := a.Password.Observe(ctx)
	if err != nil {
		return err
	}
	identity, err := a.Source.Current(ctx)
	if err != nil {
		return err
	}
	clients, err := a.probeClients(ctx, identity)
	if err != nil {
		return err
	}
	for _, current := range slices.Compact([]string{held.inCluster, held.stored, next}) {
		if current == "" {
			continue
		}
		switch err := clients[0].changePassword(ctx, loginRoutes(a.Version), current, next); {
		case errors.Is(err, errRejected):
			continue
		case err != nil:
			return err
		}
		if err := a.Password.State.Write(state.AdminPassword, []byte(next)); err != nil {
			return err
		}
		return a.Password.publish(ctx, next)
	}
	step.Warnf(ctx, "the admin's password stays, since it was changed in Rancher and bootstrap does not know it. Change it there")
	return nil
}

func (v probeClient) changePassword(ctx context.Context, routes [2]string, current, next string) error {
	session, err := v.logIn(ctx, routes, current)
	if err != nil {
		return err
	}
	if current != next {
		body, _ := json.Marshal(map[string]string{"currentPassword": current, "newPassword": next}) // text always encodes
		got, err := v.request(ctx, http.MethodPost, v.url("https", "/v3/users?action=changepassword"), session, body)
		if err == nil && got.status/100 != 2 {
			err = passwordRefusal(got)
		}
		if err != nil {
			return errors.Join(err, v.logOut(ctx, session))
		}
	}
	return v.logOut(ctx, session)
}

func passwordRefusal(got reply) error {
	var refusal struct {
		Message string `json:"message"`
	}
	_ = json.Unmarshal(got.body, &refusal) // the status alone will do
	err := fmt.Errorf("changing the admin's password: status %d %s", got.status, refusal.Message)
	if got.status >= http.StatusInternalServerError {
		return fail.Transient(err)
	}
	return fail.Hint(err, "Change it in Rancher, and run this again.")
}

// DropStale sets a stored password aside if the cluster has another, as after a colleague's rekey.
func (p *Password) DropStale(ctx context.Context) error {
	seen, err := p.Observe(ctx)
	if err != nil || seen.stored == "" || seen.inCluster == "" || seen.stored == seen.inCluster || !seen.settled {
		return err
	}
	// The name must say nothing about the password in the file.
	aside := state.File(fmt.Sprintf("%s-replaced-%.4x", state.AdminPassword, sha256.Sum256([]byte(seen.inCluster+seen.stored))))
	if err := p.State.Write(aside, []byte(seen.stored)); err != nil {
		return err
	}
	step.Warnf(ctx, "the cluster has another admin password than %s, which is kept as %s", state.AdminPassword, aside)
	return p.State.Remove(state.AdminPassword)
}
