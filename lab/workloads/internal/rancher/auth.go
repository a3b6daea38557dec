package rancher

import (
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/crypto/bcrypt"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstrap-k8s/bootstrap/lab/workloads/internal/serve"
)

const (
	sessionLength     = 16 * time.Hour
	passwordMinLength = 12
)

func (u user) hasPassword(password string) bool {
	return bcrypt.CompareHashAndPassword([]byte(u.Password), []byte(password)) == nil
}

func (s store) login(w http.ResponseWriter, r *http.Request) error {
	var body struct{ Type, Username, Password, Description string }
	if err := decode(r, &body); err != nil {
		return err
	}
	// The newer route serves every provider, so the body has to name one.
	if r.URL.Path == "/v1-public/login" && body.Type != "localProvider" {
		return invalid("")
	}
	admin, err := s.users.get(r.Context(), adminID)
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if body.Username != admin.Username || !admin.hasPassword(body.Password) {
		return unauthorized("authentication failed")
	}
	session := token{
		ObjectMeta:  named("token-" + strings.ToLower(rand.Text()[:8])),
		Token:       strings.ToLower(rand.Text()),
		UserID:      admin.Name,
		Description: body.Description,
		ExpiresAt:   time.Now().Add(sessionLength).UTC().Format(time.RFC3339),
	}
	if err := s.tokens.ensure(r.Context(), session); err != nil {
		return err
	}
	serve.JSON(w, http.StatusCreated, map[string]string{
		"type": "token", "id": session.Name, "token": session.Name + ":" + session.Token, "userId": session.UserID, "expiresAt": session.ExpiresAt,
	})
	return nil
}

func (s store) authenticate(r *http.Request) (token, user, error) {
	bearer, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	name, secret, _ := strings.Cut(bearer, ":")
	session, err := s.tokens.get(r.Context(), name)
	expiry, _ := time.Parse(time.RFC3339, session.ExpiresAt)
	if !isBearer || err != nil || secret != session.Token || time.Now().After(expiry) {
		return token{}, user{}, unauthorized("must authenticate")
	}
	owner, err := s.users.get(r.Context(), session.UserID)
	return session, owner, err
}

func (s store) logout(_ http.ResponseWriter, r *http.Request) error {
	session, _, err := s.authenticate(r)
	if err != nil {
		return err
	}
	return s.tokens.client.Delete(r.Context(), session.Name, metav1.DeleteOptions{})
}

// listUsers needs no filter for ?me=true: the admin is the only user.
func (s store) listUsers(w http.ResponseWriter, r *http.Request) error {
	_, me, err := s.authenticate(r)
	if err != nil {
		return err
	}
	type entry struct {
		ID                 string `json:"id"`
		Username           string `json:"username"`
		MustChangePassword bool   `json:"mustChangePassword"`
	}
	serve.JSON(w, http.StatusOK, map[string][]entry{"data": {{me.Name, me.Username, me.MustChangePassword}}})
	return nil
}

func (s store) changePassword(_ http.ResponseWriter, r *http.Request) error {
	_, me, err := s.authenticate(r)
	if err != nil {
		return err
	}
	var body struct{ CurrentPassword, NewPassword string }
	switch err := decode(r, &body); {
	case err != nil:
		return err
	case utf8.RuneCountInString(body.NewPassword) < passwordMinLength:
		return invalid("password must be at least 12 characters")
	case body.NewPassword == body.CurrentPassword:
		return invalid("the new password must not be the same as the current password")
	case !me.hasPassword(body.CurrentPassword):
		return invalid("invalid current password")
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(body.NewPassword), bcrypt.MinCost)
	if err != nil {
		return err
	}
	return errors.Join(
		s.users.update(r.Context(), me.Name, func(u *user) { u.Password, u.MustChangePassword = string(hash), false }),
		s.settings.update(r.Context(), "first-login", func(stored *setting) { stored.Value = "false" }),
	)
}
