package tally

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// peers numbers a set of rows that compete for room only with one another. So made-up names
// push out no verified crawler, refused bots no refused reader, and a crowd of browsers no webhook.
type peers uint8

const peersCount = peers(SectionCount) << 3

func (k *Key) peers() peers {
	return peers(k.Section)<<3 | bit(k.Wanted)<<2 | bit(k.Proof == verify.Verified)<<1 | bit(k.Kind == agent.Person)
}

func bit(set bool) peers {
	if set {
		return 1
	}
	return 0
}

// Fairest brings to the front the n rows that take turns, the busiest first.
func Fairest(rows []*Row, n int) {
	takeTurns(rows)
	slices.SortFunc(rows[:min(n, len(rows))], busiestFirst)
}

// rankedRows is in such an order that any first part is a fair choice. The sets of peers
// take turns, and within one a quiet site's first row comes before a busy site's hundredth.
func (b *bucket) rankedRows() []*Row {
	type sitesPeers struct {
		site string
		peers
	}
	rows, places := b.busiestRows(), map[sitesPeers]float32{}
	for _, r := range rows {
		in := sitesPeers{r.Site, r.peers()}
		places[in]++
		r.score = places[in] / float32(r.events())
	}
	slices.SortStableFunc(rows, byScore)
	takeTurns(rows)
	return rows
}

func takeTurns(rows []*Row) {
	var turns [peersCount]float32
	for _, r := range rows {
		r.score = turns[r.peers()]
		turns[r.peers()]++
	}
	slices.SortStableFunc(rows, byScore)
}

func byScore(a, b *Row) int { return cmp.Compare(a.score, b.score) }

func (b *bucket) busiestRows() []*Row {
	rows := slices.AppendSeq(make([]*Row, 0, len(b.rows)), maps.Values(b.rows))
	slices.SortFunc(rows, busiestFirst)
	return rows
}

// busiestFirst breaks ties, so that the same tallies give the same report. It does
// that in steps, as cmp.Or works out all of its arguments, and a flood's rows all tie.
func busiestFirst(a, b *Row) int {
	if order := cmp.Compare(b.events(), a.events()); order != 0 {
		return order
	}
	if order := cmp.Or(strings.Compare(a.Site, b.Site), strings.Compare(a.Name, b.Name), cmp.Compare(b.peers(), a.peers())); order != 0 {
		return order
	}
	return cmp.Or(
		a.From.Compare(b.From), cmp.Compare(a.Line, b.Line), strings.Compare(a.Detail, b.Detail),
		cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Purpose, b.Purpose), cmp.Compare(a.Proof, b.Proof), cmp.Compare(a.Reason, b.Reason),
	)
}
