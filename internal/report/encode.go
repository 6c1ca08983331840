package report

import (
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

// A stored sheet is the magic, a version byte, the totals of each site, and then
// rows to the end. Numbers are varints. A string is spelt out once, and after that
// given by its number. Rows come in order of worth, so a reader may stop early.
const (
	magic         = "GKT"
	formatVersion = 1
)

type encoder struct {
	out   []byte
	words map[string]int64
}

// encode stores all of the totals, and as many rows as fit in rowBytes. It shrinks the sheet.
func (s *sheet) encode(rowBytes int) []byte {
	s.shrink()
	e := encoder{out: append([]byte(magic), formatVersion), words: map[string]int64{}}
	e.numbers(s.start, s.step, int64(s.serial), int64(len(s.sites)))
	for _, name := range s.sitesByRequests() {
		e.word(name)
		e.site(s.sites[name], s.start)
	}
	limit := len(e.out) + rowBytes
	for _, r := range s.rowsByWorth() {
		if len(e.out) >= limit {
			break
		}
		e.row(r, s.start)
	}
	return slices.Clone(e.out)
}

func (e *encoder) site(s *siteSheet, start int64) {
	e.numbers(s.people, s.helpers, s.verified, s.unverified, s.bytes, s.continued)
	e.numbers(s.offered[:]...)
	var used []reason.Reason
	for why, sum := range s.reasons {
		if sum != (reasonTotals{}) {
			used = append(used, reason.Reason(why))
		}
	}
	e.numbers(int64(len(used)))
	for _, why := range used {
		sum := s.reasons[why]
		e.word(why.String())
		e.numbers(sum.flagged, sum.wouldRefuse, sum.refused, sum.also)
	}
	e.numbers(int64(len(s.points)))
	for _, at := range slices.Sorted(maps.Keys(s.points)) {
		p := s.points[at]
		e.numbers((at - start) / slot)
		e.numbers(p[:]...)
	}
}

func (e *encoder) row(r *row, start int64) {
	var known int64
	if r.known {
		known = 1
	}
	e.numbers(int64(r.section), known, int64(r.line))
	for _, word := range [...]string{
		r.site, r.name, r.detail, r.bot, r.url, r.userAgent, r.kind.String(), r.purpose.String(), r.proof.String(), r.reason.String(),
	} {
		e.word(word)
	}
	e.prefix(r.from)
	e.prefix(r.address)
	e.numbers(r.requests, r.bytes, r.flagged, r.wouldRefuse, r.refused, r.robotsReads, r.continued, r.peakPages, r.last-start)
}

func (e *encoder) numbers(values ...int64) {
	for _, n := range values {
		e.out = binary.AppendUvarint(e.out, uint64(max(n, 0)))
	}
}

func (e *encoder) word(s string) {
	if n, seen := e.words[s]; seen {
		e.numbers(n)
		return
	}
	e.words[s] = int64(len(e.words) + 1)
	e.numbers(0, int64(len(s)))
	e.out = append(e.out, s...)
}

func (e *encoder) prefix(p netip.Prefix) {
	if !p.IsValid() {
		e.numbers(0)
		return
	}
	octets := p.Addr().AsSlice()
	e.numbers(int64(len(octets)))
	e.out = append(e.out, octets...)
	e.numbers(int64(p.Bits()))
}
