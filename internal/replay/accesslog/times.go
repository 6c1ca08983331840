package accesslog

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// number reads a number that is not negative, and fits an int64.
func number(s string) (float64, bool) {
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil && 0 <= n && n < 1<<63
}

// parseTime returns the zero Time for anything but a known layout, or Unix time in seconds or in
// thousandths, millionths or billionths of them. In plausible years, the size of the number gives the unit.
func parseTime(s string) (t time.Time) {
	if strings.Contains(s, ":") {
		for i := 0; i < len(known.TimeLayouts) && t.IsZero(); i++ {
			t = parseLayout(known.TimeLayouts[i], s)
		}
	} else if seconds, ok := number(s); ok {
		for seconds >= 1e11 {
			seconds /= 1000
		}
		t = ifPlausible(time.UnixMicro(int64(math.Round(seconds * 1e6))))
	}
	return t
}

func parseLayout(layout, s string) time.Time {
	t, _ := time.ParseInLocation(layout, s, time.UTC)
	return ifPlausible(t)
}

// ifPlausible takes a time in other years for a misreading. Besides, nanoseconds since 1970 must fit an int64.
func ifPlausible(t time.Time) time.Time {
	if year := t.UTC().Year(); year < 1990 || year >= 2200 {
		return time.Time{}
	}
	return t.UTC()
}

const longestRequest = 365 * 24 * time.Hour

// inUnits returns n units, or zero if no request takes that long.
func inUnits(n float64, unit time.Duration) time.Duration {
	if n *= float64(unit); n > float64(longestRequest) {
		return 0
	}
	return time.Duration(math.Round(n))
}

// caddyDuration reads any of Caddy's duration formats, and returns zero for anything else.
//
// Seconds have a fraction, but milliseconds and nanoseconds are both bare whole
// numbers. No request takes under a microsecond, so a small one gives milliseconds
// away. In doubt it is nanoseconds: that mistake only dates a request at its end.
func (p *parser) caddyDuration(s string) time.Duration {
	// A coarse clock, as on Windows, logs zero nanoseconds too, and otherwise more than this.
	const coarseTick = 100_000
	switch n, ok := number(s); {
	case !ok:
		d, _ := time.ParseDuration(s)
		return inUnits(max(0, float64(d)), time.Nanosecond)
	case strings.ContainsAny(s, ".eE"):
		return inUnits(n, time.Second)
	case n < 1000 || p.sawMillis && n < coarseTick:
		p.sawMillis = true
		return inUnits(n, time.Millisecond)
	default:
		return inUnits(n, time.Nanosecond)
	}
}
