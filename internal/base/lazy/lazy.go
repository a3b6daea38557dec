// Package lazy puts off work that most commands have no use for.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles an expression at its first use. One with a large count, such as {0,61}, is slow to compile, and every command would pay for it.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
