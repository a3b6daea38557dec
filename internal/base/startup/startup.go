// Package startup keeps the garbage collector out of the libraries' initialisation, where it frees next to nothing.
// Go initialises a package once its imports are done, so this one, which has none but the runtime, comes before them.
package startup

import (
	"runtime"
	_ "unsafe" // for go:linkname
)

// setGCPercent is debug.SetGCPercent. To import that would put this package behind 300 others, and behind a collection.
//
//go:linkname setGCPercent runtime/debug.setGCPercent
func setGCPercent(percent int32) (before int32)

var usual = setGCPercent(-1)

// untilFirst puts the next collection at a heap of about 40 MB, which a short command never has. With the usual
// setting it would come at once, since the libraries have allocated 15 MB, and take a sixth of such a command's time.
const untilFirst = 1000

// Done gives the collector its setting back, from its next collection on.
func Done() {
	setGCPercent(untilFirst)
	// Nothing points to this value, so that collection finds it. One under 16 bytes could share its memory with a live one.
	runtime.AddCleanup(new([32]byte), func(percent int32) { setGCPercent(percent) }, usual)
}
