package sshconfig

import "strings"

// Matches reports whether name fits one of the patterns and none of the negated
// ones. Patterns have ssh's wildcards, * and ?, and ignore case.
func Matches(patterns []string, name string) bool {
	name = strings.ToLower(name)
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if !wildcard(strings.ToLower(pattern), name) {
			continue
		}
		if negated {
			return false
		}
		matched = true
	}
	return matched
}

// wildcard backs up only to the latest star, so no pattern takes exponential time.
func wildcard(pattern, name string) bool {
	p, n, star, resume := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p++
			n++
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
