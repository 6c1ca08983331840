package accesslog

import (
	"strconv"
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

// timeParser reads the times and durations of one log, and learns from those that it has read.
type timeParser struct {
	layout    int
	sawMillis bool
}

func (c *timeParser) parseTime(s string) (time.Time, bool) {
	if !strings.Contains(s, ":") {
		t, ok := sinceEpoch(s)
		return t.UTC(), ok && plausible(t)
	}
	for range layouts {
		if t, ok := parseLayout(layouts[c.layout], s); ok {
			return t, true
		}
		c.layout = (c.layout + 1) % len(layouts)
	}
	return time.Time{}, false
}

func parseLayout(layout, s string) (time.Time, bool) {
	t, err := time.ParseInLocation(layout, s, time.UTC)
	return t.UTC(), err == nil && plausible(t)
}

func plausible(t time.Time) bool { return t.After(earliest) && t.Before(latest) }

// couldBeTime finds the time under a renamed key.
func (c *timeParser) couldBeTime(s string) bool {
	if !strings.ContainsAny(s, "12") {
		return false
	}
	_, ok := c.parseTime(s)
	return ok
}

// sinceEpoch reads Unix time in seconds or in thousandths, millionths or billionths
// of them. Between earliest and latest, the size of the number gives the unit.
func sinceEpoch(s string) (time.Time, bool) {
	whole, billionths, ok := decimal(s)
	perSecond := int64(1)
	for whole/perSecond >= 1e11 {
		perSecond *= 1000
	}
	return time.Unix(whole/perSecond, (whole%perSecond*1e9+billionths)/perSecond), ok
}

// decimal reads a number without the rounding of a float64, which holds today's time only to 240 ns.
func decimal(s string) (whole, billionths int64, ok bool) {
	if strings.ContainsFunc(s, func(r rune) bool { return r == 'e' || r == 'E' }) {
		f, err := strconv.ParseFloat(s, 64)
		if err != nil {
			return 0, 0, false
		}
		s = strconv.FormatFloat(f, 'f', -1, 64)
	}
	before, after, _ := strings.Cut(s, ".")
	whole, ok = number(before)
	for i, worth := 0, int64(1e8); ok && i < len(after); i, worth = i+1, worth/10 {
		digit := after[i] - '0'
		billionths, ok = billionths+int64(digit)*worth, digit <= 9
	}
	return whole, billionths, ok
}

const longestRequest = 365 * 24 * time.Hour

// duration reads any of Caddy's duration formats, and returns zero for anything else.
//
// Seconds have a fraction, but milliseconds and nanoseconds are both bare whole
// numbers. No request takes under a microsecond, so a small one gives milliseconds
// away. In doubt it is nanoseconds: that mistake only dates a request at its end.
func (c *timeParser) duration(s string) time.Duration {
	// A coarse clock, as on Windows, logs zero nanoseconds too, and otherwise more than this.
	const coarseTick = 100_000
	whole, billionths, ok := decimal(s)
	var d time.Duration
	switch {
	case s == "":
	case !ok:
		d, _ = time.ParseDuration(s)
	case strings.ContainsAny(s, ".eE"):
		d = time.Duration(min(whole, 1e9)*1e9 + billionths)
	case whole < 1000 || c.sawMillis && whole < coarseTick:
		c.sawMillis, d = true, time.Duration(whole)*time.Millisecond
	default:
		d = time.Duration(whole)
	}
	if d < 0 || d > longestRequest {
		return 0
	}
	return d
}
