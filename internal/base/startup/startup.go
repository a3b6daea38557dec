// Package startup keeps the garbage collector out of most of the libraries' initialisation, where it frees next to nothing.
// Go initialises packages in the order of their paths once their imports are done, which puts this one before those of Kubernetes.
package startup

import (
	"runtime"
	"runtime/debug"
)

var usual = debug.SetGCPercent(-1)

// untilFirst puts the next collection at a heap of about 40 MB, which a short command never has. With the usual
// setting it would come at once, since the libraries have allocated 15 MB, and take a sixth of such a command's time.
const untilFirst = 1000

// Done gives the collector its setting back, from its next collection on.
func Done() {
	debug.SetGCPercent(untilFirst)
	// Nothing points to this value, so that collection finds it. One under 16 bytes could share its memory with a live one.
	runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
