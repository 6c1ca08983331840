package report

import (
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

// totals are the sums that are never dropped: when a site loses its place, they move to otherSites.
type totals struct {
	people, helpers, verified, unverified int64
	bytes, continued                      int64
	// offered is how much each section was asked to count. Its rows are exact if they add up to this.
	offered [sectionCount]int64
	reasons [reason.Count]reasonTotals
}

type reasonTotals struct {
	flagged, wouldRefuse, refused int64
	also                          int64 // it applied, and another reason was given
}

func (t *totals) requests() int64 { return t.people + t.helpers + t.verified + t.unverified }

func (t *totals) empty() bool { return t.requests()+t.continued == 0 }

func (t *totals) add(more *totals) {
	t.people += more.people
	t.helpers += more.helpers
	t.verified += more.verified
	t.unverified += more.unverified
	t.bytes += more.bytes
	t.continued += more.continued
	for i, n := range more.offered {
		t.offered[i] += n
	}
	for i, n := range more.reasons {
		sum := &t.reasons[i]
		sum.flagged += n.flagged
		sum.wouldRefuse += n.wouldRefuse
		sum.refused += n.refused
		sum.also += n.also
	}
}

// band is a layer of the chart.
type band uint8

const (
	peopleBand band = iota
	servedBand
	blockedBand
	bandCount
)

// point is the requests within one step of time.
type point [bandCount]int64

func (p point) plus(more point) point {
	for i, n := range more {
		p[i] += n
	}
	return p
}

// Lengths of time in Unix seconds, which is how tallies hold time.
const (
	minute = 60
	slot   = 5 * minute
	hour   = 60 * minute
	day    = 24 * hour
)

// floor rounds t down to a multiple of step, before 1970 too.
func floor(t, step int64) int64 { return t - (t%step+step)%step }
