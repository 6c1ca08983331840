package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

// Query selects what a report covers.
type Query struct {
	Site  string // empty: all sites
	Now   time.Time
	Since time.Time // zero: all that is kept
	Rows  int       // of each list; zero: the list's usual number
	// Robots returns the robots.txt that a site has now, or nil. It may be nil itself.
	Robots func(site string) *rules.File

	until time.Time // zero: up to the present
}

// ParseSince reads a time, in UTC unless it names a zone, or a length of time before now.
func ParseSince(s string, now time.Time) (time.Time, error) {
	var ago policy.Duration
	if ago.UnmarshalText([]byte(s)) == nil && ago > 0 {
		return now.Add(-time.Duration(ago)), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		since, err := time.Parse(layout, strings.TrimSuffix(s, " UTC"))
		if err == nil && since.After(now) {
			return time.Time{}, fmt.Errorf("since %q is in the future; it is now %s", s, text.Moment(now))
		} else if err == nil {
			return since, nil
		}
	}
	return time.Time{}, fmt.Errorf(`bad since %q; accepted: a length of time (90m, 2d), or a time (2030-03-04, "2030-03-04 12:00" in UTC, RFC 3339)`, s)
}

// maxRows is more than a tally keeps.
const maxRows = 100_000

// ParseRows reads the length of a report's lists.
func ParseRows(s string) (int, error) {
	rows, err := strconv.Atoi(s)
	if err != nil || rows < 1 {
		return 0, fmt.Errorf("bad rows %q; accepted: 1 or more", s)
	}
	return min(rows, maxRows), nil
}
