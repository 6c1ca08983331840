package report

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

// Query selects what a report covers.
type Query struct {
	Site  string    // empty: all sites
	Now   time.Time // zero: the system's clock
	Since time.Time // zero: all that is kept
	Rows  int       // of each list; zero: the list's usual number
	Page  int       // of the bans and the allowances, from zero
	// Robots returns the robots.txt that a site has now, or nil. It may be nil itself.
	Robots func(site string) *rules.File

	until time.Time // zero: up to the present
}

// Of reports on one tally alone, and on the given bans.
func Of(t *tally.Tally, q Query, bans []*ledger.Ban) *Report {
	q = q.complete()
	return build(t, t.Sum(context.Background(), nil, q.ofTally()), q, bans, nil)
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

func (q Query) complete() Query {
	if q.Site = admin.SiteName(q.Site); q.Now.IsZero() {
		q.Now = time.Now()
	}
	if q.Robots == nil {
		q.Robots = func(string) *rules.File { return nil }
	}
	return q
}

func (q Query) ofTally() tally.Query {
	return tally.Query{Site: q.Site, Now: q.Now, Since: q.Since, Until: q.until}
}

// noteGaps says where the sum is not what was asked for.
func (r *Report) noteGaps(sum *tally.Sum, q Query) {
	lacks := func(note string) { r.Incomplete, r.Notes = true, append(r.Notes, note) }
	if !q.Since.IsZero() && !sum.From.Equal(q.Since) {
		r.Notes = append(r.Notes, fmt.Sprintf("Tallies are kept by the hour for a day, and by the day for a week, so this report begins at %s, not at %s.",
			text.Moment(sum.From), text.Moment(q.Since)))
	}
	if sum.Crowded && q.Site != "" {
		lacks("This server was asked for more hosts than it tells apart, so the figures for this site may be low.")
	}
	if sum.StoreErr != nil {
		// The error is not quoted: it may name the store's address, and the ledger has logged it.
		lacks("The store could not be read, so traffic from before this server started, and that of other servers, may be missing.")
	}
	if sum.Foreign > 0 {
		lacks(fmt.Sprintf("Skipped: %s in an unknown format, probably from another version.", plural(sum.Foreign, "stored tally")))
	}
	if sum.Damaged > 0 {
		lacks(fmt.Sprintf("Skipped: %s that could not be read.", plural(sum.Damaged, "stored tally")))
	}
}
