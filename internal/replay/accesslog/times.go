package accesslog

import (
	"math"
	"strings"
	"time"
)

const commonLog = "02/Jan/2006:15:04:05 -0700"

// layouts are Caddy's named formats and the likely custom ones. Each also takes
// fractions of a second. Those without a zone are read as UTC, Caddy's default.
var layouts = [...]string{
	commonLog,
	"2006/01/02 15:04:05",
	time.RFC3339,
	"2006-01-02T15:04:05Z0700",
	"2006-01-02T15:04:05",
	time.DateTime,
	"2006-01-02 15:04:05Z07:00",
	"2006-01-02 15:04:05 Z07:00",
	"2006-01-02 15:04:05 Z0700",
	"2006/01/02 15:04:05 Z0700",
	"02/Jan/2006:15:04:05",
	time.RFC1123Z,
	"Mon, 02 Jan 2006 15:04:05 GMT",
	"Mon, 02 Jan 2006 15:04:05 UTC",
	time.ANSIC,
}

// A time outside these years is a misreading, and nanoseconds since 1970 must fit an int64.
var (
	earliest = time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

// parseTime also reads Unix time in seconds or in thousandths, millionths or billionths
// of them, to the microsecond. Between earliest and latest, the size of the number gives the unit.
func parseTime(s string) (time.Time, bool) {
	if !strings.Contains(s, ":") {
		seconds, ok := number(s)
		for seconds >= 1e11 {
			seconds /= 1000
		}
		t := time.UnixMicro(int64(math.Round(seconds * 1e6))).UTC()
		return t, ok && plausible(t)
	}
	for _, layout := range layouts {
		if t, ok := parseLayout(layout, s); ok {
			return t, true
		}
	}
	return time.Time{}, false
}

func isTime(s string) bool {
	_, ok := parseTime(s)
	return ok
}

func parseLayout(layout, s string) (time.Time, bool) {
	t, err := time.ParseInLocation(layout, s, time.UTC)
	return t.UTC(), err == nil && plausible(t)
}

func plausible(t time.Time) bool { return t.After(earliest) && t.Before(latest) }

const longestRequest = 365 * 24 * time.Hour

// inUnits returns n units, or zero if no request takes that long.
func inUnits(n float64, unit time.Duration) time.Duration {
	if n *= float64(unit); n > float64(longestRequest) {
		return 0
	}
	return time.Duration(math.Round(n))
}

// durationParser reads the durations of one log, and learns from those that it has read.
type durationParser struct{ sawMillis bool }

// duration reads any of Caddy's duration formats, and returns zero for anything else.
//
// Seconds have a fraction, but milliseconds and nanoseconds are both bare whole
// numbers. No request takes under a microsecond, so a small one gives milliseconds
// away. In doubt it is nanoseconds: that mistake only dates a request at its end.
func (c *durationParser) duration(s string) time.Duration {
	// A coarse clock, as on Windows, logs zero nanoseconds too, and otherwise more than this.
	const coarseTick = 100_000
	switch n, ok := number(s); {
	case !ok:
		d, _ := time.ParseDuration(s)
		return inUnits(max(0, float64(d)), time.Nanosecond)
	case strings.ContainsAny(s, ".eE"):
		return inUnits(n, time.Second)
	case n < 1000 || c.sawMillis && n < coarseTick:
		c.sawMillis = true
		return inUnits(n, time.Millisecond)
	default:
		return inUnits(n, time.Nanosecond)
	}
}
