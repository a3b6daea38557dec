package oracle

import (
	"bytes"
	"cmp"
	"crypto/rsa"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/common"
	"gopkg.in/ini.v1"

	"github.com/bootstrap-k8s/bootstrap/internal/ssh/sshconfig"
)

const (
	defaultProfile = "DEFAULT"
	tokenFileKey   = "security_token_file"
	apiKeyAuth     = "api_key"
	sessionAuth    = "security_token"
)

// credentials sign requests, with an API key or with the key of a session.
type credentials struct {
	tenancy, user, fingerprint string
	key                        *rsa.PrivateKey
	// tokenFile is "" for an API key.
	tokenFile string
}

// A sessionError is a request that could not be signed, and so was not sent.
type sessionError struct{ error }

func (c credentials) PrivateRSAKey() (*rsa.PrivateKey, error) { return c.key, nil }

// KeyID reads the token anew each time, so that `oci session refresh` keeps a long run going.
func (c credentials) KeyID() (string, error) {
	if c.tokenFile == "" {
		return c.tenancy + "/" + c.user + "/" + c.fingerprint, nil
	}
	text, err := readText(c.tokenFile)
	if err != nil {
		return "", sessionError{err}
	}
	token := strings.Fields(string(text))
	if len(token) != 1 {
		return "", sessionError{fmt.Errorf("%s does not hold a session's token", c.tokenFile)}
	}
	return "ST$" + token[0], nil
}

// A profile has the keys of one section of the configuration file.
type profile map[string]string

// findCredentials follows the oci command. The SDK's own search knows none of that command's variables,
// and fills the gaps of one profile from other files.
func findCredentials() (credentials, error) {
	auth := os.Getenv("OCI_CLI_AUTH")
	if auth != "" && auth != apiKeyAuth && auth != sessionAuth {
		return credentials{}, fmt.Errorf("OCI_CLI_AUTH is %q, and only %s and %s are supported", auth, apiKeyAuth, sessionAuth)
	}
	p, source := environmentProfile(), "the environment"
	isSession := auth == sessionAuth || auth == "" && p[tokenFileKey] != ""
	if p.missing(isSession) != "" {
		path, name := configPath(), profileName()
		own, inherited, err := readProfile(path, name)
		if err != nil {
			return credentials{}, err
		}
		isSession = isSession || auth == "" && own[tokenFileKey] != ""
		maps.Copy(inherited, own)
		maps.Copy(inherited, p)
		p, source = inherited, fmt.Sprintf("the profile %s of %s", name, path)
	}
	if key := p.missing(isSession); key != "" {
		return credentials{}, fmt.Errorf("%s has no %s", source, key)
	}
	found := credentials{tenancy: p["tenancy"], user: p["user"], fingerprint: p["fingerprint"]}
	if isSession {
		found.tokenFile = p[tokenFileKey]
	}
	var err error
	found.key, err = p.privateKey()
	return found, err
}

func environmentProfile() profile {
	p := profile{}
	for _, key := range []string{"tenancy", "user", "fingerprint", "key_file", "key_content", "pass_phrase", tokenFileKey} {
		variable := "OCI_CLI_" + strings.ToUpper(strings.Replace(key, "pass_", "pass", 1))
		if text := os.Getenv(variable); text != "" {
			p[key] = text
		}
	}
	return p
}

// missing names the first key that signing needs and p lacks, or is "".
func (p profile) missing(isSession bool) string {
	needed := []string{"tenancy", "user", "fingerprint"}
	if isSession {
		needed = []string{"tenancy", tokenFileKey}
	}
	if p["key_content"] == "" {
		needed = append(needed, "key_file")
	}
	for _, key := range needed {
		if p[key] == "" {
			return key
		}
	}
	return ""
}

func (p profile) privateKey() (*rsa.PrivateKey, error) {
	text, source := []byte(p["key_content"]), "OCI_CLI_KEY_CONTENT"
	if len(text) == 0 {
		var err error
		source = p["key_file"]
		if strings.Contains(source, "PRIVATE KEY") { // the error of opening it would print the key
			return nil, errors.New("key_file or OCI_CLI_KEY_FILE holds a key instead of a path; OCI_CLI_KEY_CONTENT takes the key itself")
		}
		if text, err = readText(source); err != nil {
			return nil, err
		}
	}
	key, err := common.PrivateKeyFromBytesWithPassword(text, []byte(p["pass_phrase"]))
	switch {
	case err == nil:
		return key, nil
	case bytes.Contains(text, []byte("ENCRYPTED")):
		return nil, fmt.Errorf("the key in %s is encrypted, and neither pass_phrase nor OCI_CLI_PASSPHRASE opens it", source)
	}
	return nil, fmt.Errorf("%s does not hold a private RSA key in PEM form", source)
}

func configPath() string {
	usual := sshconfig.ExpandHome("~/.oci/config")
	if _, err := os.Stat(usual); errors.Is(err, fs.ErrNotExist) {
		usual = cmp.Or(os.Getenv("OCI_CONFIG_FILE"), usual)
	}
	return cmp.Or(os.Getenv("OCI_CLI_CONFIG_FILE"), usual)
}

func profileName() string {
	// Most people have no such file.
	settings, _, _ := readProfile(cmp.Or(os.Getenv("OCI_CLI_RC_FILE"), "~/.oci/oci_cli_rc"), "OCI_CLI_SETTINGS")
	return cmp.Or(os.Getenv("OCI_CLI_PROFILE"), settings["default_profile"], defaultProfile)
}

// readProfile returns a section's own keys, and those that every section inherits.
func readProfile(path, name string) (own, inherited profile, _ error) {
	text, err := readText(path)
	if err != nil {
		return nil, nil, err
	}
	// A passphrase may hold # and ; and end in a backslash.
	file, err := ini.LoadSources(ini.LoadOptions{InsensitiveKeys: true, IgnoreInlineComment: true, IgnoreContinuation: true}, text)
	if err != nil {
		return nil, nil, fmt.Errorf("%s has a line that is neither [PROFILE] nor KEY=VALUE", path) // the cause might quote a secret
	}
	if !file.HasSection(name) {
		return nil, nil, fmt.Errorf("%s has no profile %s", path, name)
	}
	return file.Section(name).KeysHash(), file.Section(defaultProfile).KeysHash(), nil
}

func readText(path string) ([]byte, error) {
	text, err := os.ReadFile(sshconfig.ExpandHome(path))
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}
