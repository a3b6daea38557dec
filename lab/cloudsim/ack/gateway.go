package ack

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

const (
	roleKeyID  = "STS.standin"
	roleSecret = "secret-of-the-alibaba-role"
	roleToken  = "token-of-the-alibaba-role"
)

var authorization = regexp.MustCompile(`^ACS3-HMAC-SHA256 Credential=([^,]+),SignedHeaders=([^,]+),Signature=([0-9a-f]{64})$`)

// gateway checks a request, and passes it to the handler for its "PRODUCT VERSION ACTION".
func (s *server) gateway(actions map[string]handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		product, _, _ := strings.Cut(r.Host, ".")
		handle, nonce := actions[product+" "+r.Header.Get("X-Acs-Version")+" "+r.Header.Get("X-Acs-Action")], r.Header.Get("X-Acs-Signature-Nonce")
		date, err := time.Parse("2006-01-02T15:04:05Z", r.Header.Get("X-Acs-Date"))
		switch refused := verify(r); {
		case refused != nil:
			reply(w, refused)
		case err != nil || time.Since(date).Abs() > 15*time.Minute:
			reply(w, refuse(http.StatusBadRequest, "InvalidTimeStamp.Expired", "Specified time stamp or date value is expired."))
		case nonce == "" || s.nonces[nonce]:
			reply(w, refuse(http.StatusBadRequest, "SignatureNonceUsed", "Specified signature nonce was used already."))
		case handle == nil:
			reply(w, refuse(http.StatusBadRequest, "InvalidAction.NotFound", "Specified api is not found."))
		default:
			s.nonces[nonce] = true
			reply(w, handle(r))
		}
	}
}

func verify(r *http.Request) *refusal {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return refuse(http.StatusBadRequest, "IncompleteSignature", "The request signature does not conform to Aliyun standards.")
	}
	secret, known := map[string]string{KeyID: KeySecret, roleKeyID: roleSecret}[parts[1]]
	if !known {
		return refuse(http.StatusNotFound, "InvalidAccessKeyId.NotFound", "Specified access key is not found.")
	}
	if parts[1] == roleKeyID && r.Header.Get("X-Acs-Security-Token") != roleToken {
		return refuse(http.StatusBadRequest, "InvalidSecurityToken.Malformed", "Specified SecurityToken is malformed.")
	}
	canonical, mac := canonicalRequest(r), hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("ACS3-HMAC-SHA256\n" + hash([]byte(canonical))))
	if hex.EncodeToString(mac.Sum(nil)) != parts[3] {
		return refuse(http.StatusBadRequest, "SignatureDoesNotMatch", "Specified signature does not match our calculation. server CanonicalRequest is [%s]", canonical)
	}
	return nil
}

func hash(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

func canonicalRequest(r *http.Request) string {
	var query []string
	for _, key := range slices.Sorted(maps.Keys(r.URL.Query())) {
		query = append(query, percent(key)+"="+percent(r.URL.Query().Get(key)))
	}
	names := []string{"host"}
	for name := range r.Header {
		if name == "Content-Type" || strings.HasPrefix(name, "X-Acs-") {
			names = append(names, strings.ToLower(name))
		}
	}
	slices.Sort(names)
	var headers strings.Builder
	for _, name := range names {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		headers.WriteString(name + ":" + value + "\n")
	}
	return strings.Join([]string{r.Method, r.URL.Path, strings.Join(query, "&"), headers.String(), strings.Join(names, ";"), hash(cloudsim.Body(r))}, "\n")
}

var reserved = regexp.MustCompile(`[^-A-Za-z0-9_.~]`)

func percent(text string) string {
	return reserved.ReplaceAllStringFunc(text, func(character string) string {
		return "%" + strings.ReplaceAll(fmt.Sprintf("% X", character), " ", "%")
	})
}

func identity(r *http.Request) any {
	if r.Header.Get("X-Acs-Security-Token") == roleToken {
		return map[string]string{"AccountId": RoleAccountID, "IdentityType": "AssumedRoleUser"}
	}
	return map[string]string{"AccountId": AccountID, "IdentityType": "RAMUser"}
}

func assumeRole(r *http.Request) any {
	if r.URL.Query().Get("RoleArn") != Role || r.URL.Query().Get("RoleSessionName") == "" {
		return refuse(http.StatusForbidden, "NoPermission", "You are not authorized to do this action.")
	}
	return map[string]any{"Credentials": map[string]string{"AccessKeyId": roleKeyID, "AccessKeySecret": roleSecret, "SecurityToken": roleToken,
		"Expiration": time.Now().Add(time.Hour).UTC().Format(time.RFC3339)}}
}
