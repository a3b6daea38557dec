package eks

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bootstrap-k8s/bootstrap/lab/cloudsim"
)

const longestAge = 15 * time.Minute

// A signature is of version 4. It is worked out here without the SDK, which is what is being tested.
type signature struct{ credential, date, headers, value string }

func isSigned(r *http.Request) bool {
	parts := regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)$`).FindStringSubmatch(r.Header.Get("Authorization"))
	return parts != nil && signature{parts[1], r.Header.Get("X-Amz-Date"), parts[2], parts[3]}.holds(r, cloudsim.Body(r), longestAge)
}

// accepts does what the cluster's authenticator and STS do together.
func (s *server) accepts(c *cloudsim.Cluster, token string) bool {
	encoded, ok := strings.CutPrefix(token, "k8s-aws-v1.")
	address, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return false
	}
	question, err := url.Parse(string(address))
	if err != nil {
		return false
	}
	query := question.Query()
	signed := signature{query.Get("X-Amz-Credential"), query.Get("X-Amz-Date"), query.Get("X-Amz-SignedHeaders"), query.Get("X-Amz-Signature")}
	atSTS, _ := path.Match("sts.*.amazonaws.com", question.Host)
	expires, err := strconv.Atoi(query.Get("X-Amz-Expires"))
	if question.Scheme != "https" || !atSTS || question.Path != "/" || query.Get("Action") != "GetCallerIdentity" ||
		err != nil || expires < 0 || expires > 900 || !slices.Contains(strings.Split(signed.headers, ";"), "x-k8s-aws-id") {
		return false
	}
	request := &http.Request{Method: http.MethodGet, URL: question, Host: question.Host, Header: http.Header{"X-K8s-Aws-Id": {c.Name}}}
	return signed.holds(request, nil, min(s.TokenLife, longestAge))
}

func (s signature) holds(r *http.Request, body []byte, life time.Duration) bool {
	signedAt, err := time.Parse("20060102T150405Z", s.date)
	// The date is cut to the second, which a test's short life would notice.
	if err != nil || time.Since(signedAt) > life+time.Second {
		return false
	}
	scope := []string{s.date[:8], region(r), service(r), "aws4_request"}
	key := []byte("AWS4" + secretKey)
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", s.date, strings.Join(scope, "/"), sha256.Sum256([]byte(s.canonical(r, body))))
	for _, part := range append(slices.Clone(scope), text) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return s.credential == accessKey+"/"+strings.Join(scope, "/") && s.value == hex.EncodeToString(key)
}

func (s signature) canonical(r *http.Request, body []byte) string {
	query := r.URL.Query()
	query.Del("X-Amz-Signature")
	for _, values := range query {
		slices.Sort(values)
	}
	// The path is escaped a second time.
	lines := []string{r.Method, strings.ReplaceAll(url.QueryEscape(r.URL.EscapedPath()), "%2F", "/"), strings.ReplaceAll(query.Encode(), "+", "%20")}
	for name := range strings.SplitSeq(s.headers, ";") {
		value := r.Header.Get(name)
		if name == "host" {
			value = r.Host
		}
		lines = append(lines, name+":"+strings.Join(strings.Fields(value), " "))
	}
	return strings.Join(append(lines, "", s.headers, fmt.Sprintf("%x", sha256.Sum256(body))), "\n")
}
