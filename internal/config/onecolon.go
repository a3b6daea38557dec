package config

import (
	"regexp"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

// A secret such as env:NAME is most likely a reference that lacks a colon. But it may be the secret itself, so no message
// quotes it. Keys that a release has read as literals only warn, since a cluster may have been built with such a password.
var oneColonRemark = remark{
	cause: "it has one colon where a reference has two, so it counts as the secret itself",
	hint:  "Write env::NAME, file::PATH or sensitive::KEY. If it is the secret, give it through one of those.",
}

// The same goes for ${NAME}, which a shell would have replaced.
var shellVariableRemark = remark{
	cause: "it looks like a shell's variable, which nothing here replaces, so it counts as the secret itself",
	hint:  "Write env::NAME. If it is the secret, give it through such a reference.",
}

var (
	shellVariable = regexp.MustCompile(`^\$(\{\w+\}|[A-Z][A-Z0-9_]*|\{\{.*\}\})$`)
	oneColon      = regexp.MustCompile(`^(env|file|sensitive):[^:]`)
	// secretKey guesses where an add-on's settings hold secrets. Elsewhere env:prod is a tag, and file:/data a URL.
	secretKey = regexp.MustCompile(`(?i)password|secret|token|key$|key_id$|^env$`)
)

func lacksAColon(n *tree.Node) bool {
	return n != nil && !n.Final && oneColon.MatchString(n.Text) && !strings.HasPrefix(n.Text, "file://")
}

func (l *loader) warnWith(n *tree.Node, r remark) { l.warn(n.At, "%s. %s", r.cause, r.hint) }

func (l *loader) warnOfOneColon(n *tree.Node) {
	if lacksAColon(n) {
		l.warnWith(n, oneColonRemark)
	}
}

// lookForOneColon is given each Secret and Settings of the input.
func (l *loader) lookForOneColon(target any, n *tree.Node) {
	if _, isSecret := target.(*Secret); !isSecret {
		l.warnOfOneColonBelow(n, false)
		return
	}
	mistake := oneColonRemark
	if n != nil && !n.Final && shellVariable.MatchString(n.Text) {
		mistake = shellVariableRemark
	} else if !lacksAColon(n) {
		return
	}
	l.warnWith(n, mistake)
	l.remarks[target] = mistake // no warning is shown beside an error
}

func (l *loader) warnOfOneColonBelow(n *tree.Node, secret bool) {
	if n == nil {
		return
	}
	if secret {
		l.warnOfOneColon(n)
	}
	for _, field := range n.Fields {
		l.warnOfOneColonBelow(field.Value, secret || secretKey.MatchString(field.Key))
	}
	for _, item := range n.Items {
		l.warnOfOneColonBelow(item, false)
	}
}
