// Package duration reads a length of time as people type it.
package duration

import (
	"strconv"
	"strings"
	"time"
)

// Day is the longest unit.
const Day = 24 * time.Hour

// Parse takes what time.ParseDuration does, or a whole number of days such as 7d.
func Parse(text string) (time.Duration, error) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil { // so many cannot overflow
			return time.Duration(days) * Day, nil
		}
	}
	return time.ParseDuration(text)
}
