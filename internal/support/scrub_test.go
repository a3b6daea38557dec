package support

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/keyutil"
	"pgregory.net/rapid"
)

func scrubbed(text string, secrets ...string) string {
	s := newScrubber()
	for _, secret := range secrets {
		s.add(secret)
	}
	return string(s.scrub([]byte(text)))
}

func inJSON(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

var encoders = map[string]func(string) string{
	"JSON":                      inJSON,
	"JSON with escaped slashes": func(s string) string { return strings.ReplaceAll(inJSON(s), "/", `\/`) },
	"Go":                        strconv.QuoteToASCII,
	"path":                      url.PathEscape,
	"query in lower case": func(s string) string {
		return regexp.MustCompile(`%..`).ReplaceAllStringFunc(url.QueryEscape(s), strings.ToLower)
	},
	"base64":          inBase64,
	"base64 for URLs": func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
}

// The core is letters, which no escape changes. So it would show in what is left, or in what that decodes to.
func TestAKnownSecretGoesUnderAnyEncodings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		core := rapid.StringMatching(`[A-Z]{12}`).Draw(t, "core")
		secret := rapid.StringMatching(`[a-z&<"\\/%+é😀]{1,4} ?[!?]`).Draw(t, "head") + core + rapid.StringMatching(`[a-z&"\\%=]{0,4}`).Draw(t, "tail")
		text := rapid.StringMatching(`[a-z:]{0,5}`).Draw(t, "before") + secret + rapid.StringMatching(`[a-z]{0,2}`).Draw(t, "after")
		wrapped := false
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(encoders))), 0, maxEncodings).Draw(t, "encodings") {
			text, wrapped = encoders[name](text), wrapped || strings.HasPrefix(name, "base64")
		}
		got := scrubbed("first line\nsaw "+text+" here\n", secret)
		require.Regexp(t, `^first line\nsaw .*\(secret\).* here\n$`, got)
		require.NotContains(t, got, core)
		if wrapped {
			require.NotRegexp(t, `[A-Za-z0-9]{16}`, got)
		}
	})
}

func TestASecretGoesFromBase64ThatIsFoldedInALog(t *testing.T) {
	secret := strings.Repeat("0123456789", 13)
	for before := range 60 {
		encoded, log := inBase64(strings.Repeat("x", before)+secret), ""
		for line := range slices.Chunk([]byte(encoded), 76) {
			log += "12:00:01 app[7]: " + string(line) + "\n"
		}
		assert.Regexp(t, `^(12:00:01 app\[7\]: (\(secret\))?=*\n)+$`, regexp.MustCompile(`: \w{1,2}=`).ReplaceAllString(scrubbed(log, secret), ": ="), before)
	}
}

// RKE hands the kubelet's container its registry logins in base64, with each login in base64 again, and rke-tools logs that.
func TestARegistryLoginGoesFromBase64AtEveryAlignment(t *testing.T) {
	const password = "hunter2-hunter2"
	for shift := range 27 {
		user, registry, glued := "me"+strings.Repeat("x", shift%3), "r"+strings.Repeat("x", shift/3%3), strings.Repeat("x", shift/9)
		auth := `{"auths":{"` + registry + `":{"auth":"` + inBase64(user+":"+password) + `"}}}`
		for _, c := range []struct{ name, config, known string }{
			{"a known password", auth, password},
			{"a known password under any key", strings.Replace(auth, `"auth":`, `"x":`, 1), password},
			{"a known password in plain", `{"` + registry + `":{"` + user + `":"` + password + `"}}`, password},
			{"a password that has been changed since", auth, "another"},
		} {
			line := "+ echo " + glued + inBase64(c.config) + "\n"
			assert.Regexp(t, `^\+ echo \(secret\)=*\n$`, scrubbed(line, c.known), "%s, %d", c.name, shift)
			assert.Regexp(t, `^\{"log":"\+ echo \(secret\)=*\\n"\}$`, scrubbed(`{"log":`+inJSON(line)+`}`, c.known), "%s, %d", c.name, shift)
		}
	}
}

func TestAPrivateKeyGoesByItsShape(t *testing.T) {
	pem, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)
	key, lines := string(pem), strings.SplitAfter(string(pem), "\n")
	for name, text := range map[string]string{
		"whole":                 key,
		"behind a log's prefix": "12:00 " + strings.Join(lines, "12:00 "),
		"without its start":     strings.Join(lines[1:], ""),
		"without its end":       strings.Join(lines[:3], ""),
		"in JSON":               inJSON(key),
		"in a query":            url.QueryEscape(key),
		"in a kubeconfig":       "client-key-data: " + inBase64(key),
	} {
		got := scrubbed("before\n" + text + "\nafter")
		assert.Regexp(t, `(?s)^before\n.*\(secret\).*\nafter$`, got, name)
		assert.NotRegexp(t, `[A-Za-z0-9+/]{20}`, got, name)
	}
}

func TestUnknownSecretsGoByTheirShape(t *testing.T) {
	for text, want := range map[string]string{
		"via http://me:p@ss@proxy:3128/x":                  "via http://me:(secret)@proxy:3128/x",
		"Authorization: Bearer abcdefghij0123456789":       "Authorization: Bearer (secret)",
		"Authorization: Basic bWU6cHc=":                    "Authorization: Basic (secret)",
		"got eyJhbGciOiJSUzI1.eyJzdWIiOiJ4In0.c2ln.":       "got (secret).",
		"K10" + strings.Repeat("a", 64) + "::node:pw":      "K10" + strings.Repeat("a", 64) + "::(secret)",
		"token-ab1cd:" + strings.Repeat("k", 54):           "token-ab1cd:(secret)",
		"/v3/import/" + strings.Repeat("k", 54) + "_c.yml": "/v3/import/(secret)_c.yml",
		"run --db-password=x1 --secretKey='a b' -v":        "run --db-password=(secret) --secretKey='(secret)' -v",
		`{"apiKey": "a\"b", "n": 1}`:                       `{"apiKey": "(secret)", "n": 1}`,
		`{"log":"password=\"a b\" ok"}`:                    `{"log":"password=\"(secret)\" ok"}`,
		"Bootstrap Password: x1":                           "Bootstrap Password: (secret)",
	} {
		assert.Equal(t, want, scrubbed(text))
	}
}

func TestADocumentsSecretIsLearnedAsItIsWritten(t *testing.T) {
	for document, secret := range map[string]string{
		"token: 01234567":                           "01234567",
		"token: 12345e67":                           "12345e67",
		"token: 18446744073709551615":               "18446744073709551615",
		"token: 2001-02-03":                         "2001-02-03",
		"token: !!binary aHVudGVyMg==":              "hunter2",
		"{8080: web, token: hunter2}":               "hunter2",
		"a: 1\na: 2\ntoken: hunter2":                "hunter2",
		"a: 1\n---\ntoken: hunter2":                 "hunter2",
		"a: &shared hunter2\ntoken: *shared":        "hunter2",
		"a: &loop [*loop]\ntoken: hunter2":          "hunter2",
		"env: [{value: hunter2, name: DB_PASS}]":    "hunter2",
		"inner: |\n  other: 1\n  token: 01234567\n": "01234567",
	} {
		s := newScrubber()
		s.learnDocument([]byte(document))
		assert.Equal(t, "saw (secret) here", string(s.scrub([]byte("saw "+secret+" here"))), document)
	}
	s := newScrubber()
	s.learnDocument([]byte("{token: False, secret: Null, existingSecret: tls-ca}"))
	assert.Empty(t, s.added)
}

func TestOrdinaryLinesStay(t *testing.T) {
	text := `failed to get token: dial tcp 10.43.0.1:443: connection refused
secret "tls-ca" not found; see https://example.com/a%20b, ssh://admin@node or "C:\dir"
pulled rancher/hyperkube@sha256:` + strings.Repeat("ab", 32) + "\n100% true\\"
	assert.Equal(t, text, scrubbed(text, "true", "1", "a-real-password"))
}

func TestScrubbedJSONIsStillJSON(t *testing.T) {
	got := scrubbed(inJSON("one\n"+inBase64("hunter2-hunter2")+"\tpassword=\"x\"\nhunter2-hunter2\""), "hunter2-hunter2")
	assert.True(t, json.Valid([]byte(got)), got)
}

func TestLastLinesNeverKeepsPartOfALine(t *testing.T) {
	for limit, want := range map[int]string{0: "", 3: "", 4: "two\n", 7: "two\n", 8: "one\ntwo\n"} {
		assert.Equal(t, want, string(lastLines([]byte("one\ntwo\n"), limit)), limit)
	}
}

func BenchmarkScrub(b *testing.B) {
	s, line := newScrubber(), `{"log":"I1225 19:00:01.123456 1 controller.go:615] \"Syncing\" pod=\"kube-system/coredns-5d78c9869d-x7k2p\" url=\"https://10.43.0.1:443/api/v1?limit=500\"\n","stream":"stderr"}`+"\n"
	for i := range 1000 {
		s.add(inBase64(strconv.Itoa(i * 7919 * 104729)))
	}
	text := []byte(strings.Repeat(line, 5000))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		s.scrub(text)
	}
}
