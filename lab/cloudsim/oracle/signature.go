package oracle

import (
	"crypto"
	"crypto/md5"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

// SessionToken stands for User in a request that is signed with the key.
const SessionToken = "c3RhbmQtaW4.c2Vzc2lvbg.dG9rZW4"

const clockSkew = 5 * time.Minute

// Key is the API key of both users, and the session's.
var Key, revokedKey = sync.OnceValue(newKey), sync.OnceValue(newKey)

func newKey() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
}

// KeyPEM is Key as Oracle's console saves it, with a label after the PEM.
func KeyPEM() string { return pemOf(Key()) }

func pemOf(key *rsa.PrivateKey) string {
	der, _ := x509.MarshalPKCS8PrivateKey(key) // it takes every RSA key
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})) + "OCI_API_KEY"
}

// Fingerprint names Key.
func Fingerprint() string {
	der, _ := x509.MarshalPKIXPublicKey(Key().Public())
	return strings.ReplaceAll(fmt.Sprintf("% x", md5.Sum(der)), " ", ":")
}

var signatureField = regexp.MustCompile(`(\w+)="([^"]*)"`)

// signer returns the user who has signed the request, or "". It works without the SDK, which is what is being tested.
func signer(r *http.Request, body []byte, life time.Duration) string {
	list, isSignature := strings.CutPrefix(r.Header.Get("Authorization"), "Signature ")
	fields := map[string]string{}
	for _, field := range signatureField.FindAllStringSubmatch(list, -1) {
		fields[field[1]] = field[2]
	}
	signedAt, err := http.ParseTime(r.Header.Get("Date"))
	// The date is cut to the second, which a test's short life would notice.
	if !isSignature || fields["version"] != "1" || fields["algorithm"] != "rsa-sha256" || err != nil || time.Since(signedAt).Abs() > life+time.Second {
		return ""
	}
	signed, required := strings.Fields(fields["headers"]), []string{"(request-target)", "host", "date"}
	if r.Method == http.MethodPost || r.Method == http.MethodPut {
		sum := sha256.Sum256(body)
		if r.Header.Get("X-Content-Sha256") != base64.StdEncoding.EncodeToString(sum[:]) || r.Header.Get("Content-Type") != "application/json" {
			return ""
		}
		required = append(required, "x-content-sha256", "content-type", "content-length")
	}
	if slices.ContainsFunc(required, func(name string) bool { return !slices.Contains(signed, name) }) {
		return ""
	}
	special := map[string]string{"(request-target)": strings.ToLower(r.Method) + " " + r.URL.RequestURI(), "host": r.Host, "content-length": strconv.Itoa(len(body))}
	var lines []string
	for _, name := range signed {
		value, isSpecial := special[name]
		if !isSpecial {
			value = r.Header.Get(name)
		}
		lines = append(lines, name+": "+value)
	}
	digest := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	signature, err := base64.StdEncoding.DecodeString(fields["signature"])
	if err != nil || rsa.VerifyPKCS1v15(&Key().PublicKey, crypto.SHA256, digest[:], signature) != nil {
		return ""
	}
	keyID := func(user string) string { return Tenancy + "/" + user + "/" + Fingerprint() }
	return map[string]string{keyID(User): User, keyID(Reader): Reader, "ST$" + SessionToken: User}[fields["keyId"]]
}

// accepts takes the token of `oci ce cluster generate-token`: the URL of a signed request, with its headers in the query.
func (s *server) accepts(c *cloudsim.Cluster, token string) bool {
	text, err := base64.URLEncoding.DecodeString(token)
	if err != nil {
		return false
	}
	address, err := url.Parse(string(text))
	if err != nil {
		return false
	}
	query := address.Query()
	address.RawQuery = ""
	request := &http.Request{Method: http.MethodGet, URL: address, Host: address.Host, Header: http.Header{"Authorization": query["authorization"], "Date": query["date"]}}
	return address.String() == "https://containerengine."+c.Location+".oraclecloud.com/cluster_request/"+ocid("cluster", c.ID) &&
		signer(request, nil, min(s.TokenLife, clockSkew)) == User
}
