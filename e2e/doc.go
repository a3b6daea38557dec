// Package e2e runs the built binary as a user would: against lab machines, real API servers and plain files.
package e2e
