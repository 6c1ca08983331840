package tally

import (
	"encoding"
	"encoding/binary"
	"math"
	"net/netip"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

// decodeV1 reads version 1: the totals of each site, and then rows to the end. Numbers
// are varints. A string is spelt out once, and after that given by its number.
func decodeV1(data []byte, into *bucket, keep func(*Row) bool) (ok bool) {
	d := v1Decoder{rest: data}
	into.Start, into.Step, into.Serial = d.number(v1MaxNumber), d.number(hour), uint64(d.number(v1MaxNumber))
	for range d.number(maxSites + 1) {
		d.site(into.site(d.word()), into.Start)
	}
	for more := true; more && len(d.rest) > 0; {
		more = keep(d.row(into.Start))
	}
	return !d.damaged
}

const (
	v1MaxNumber = 1 << 50
	v1Step      = 5 * minute
)

// v1Decoder's first error sticks, and from then on everything reads as zero.
type v1Decoder struct {
	rest    []byte
	words   []string
	damaged bool
}

func (d *v1Decoder) site(s *siteCounts, start int64) {
	d.numbers(&s.People, &s.Helpers, &s.Verified, &s.Unverified, &s.Bytes, &s.Continued)
	s.Unsorted = s.Requests()
	for section := range MaybeWrong + 1 {
		d.numbers(&s.Offered[section])
	}
	for range d.number(math.MaxUint8) {
		var sum ReasonTotals
		name := reason.Name(d.word())
		d.numbers(&sum.Flagged, &sum.WouldRefuse, &sum.Refused, &sum.Also)
		s.addReason(name, sum)
	}
	for range d.number(day / v1Step) {
		p := new(Point)
		s.Points[start+d.number(day/v1Step-1)*v1Step] = p
		d.numbers(&p[Readers], &p[BotsServed], &p[BotsBlocked])
	}
}

func (d *v1Decoder) row(start int64) *Row {
	r := new(Row)
	r.Section, _, r.Line = Section(d.number(int64(MaybeWrong))), d.number(1), int32(d.number(math.MaxInt32))
	r.Site, r.Name, r.Detail = d.word(), d.word(), d.word()
	bot, url, userAgent := d.word(), d.word(), d.word()
	for _, value := range [...]encoding.TextUnmarshaler{&r.Kind, &r.Purpose, &r.Proof} {
		d.require(value.UnmarshalText([]byte(d.word())) == nil)
	}
	r.Reason, r.From, r.Address = reason.Name(d.word()), d.prefix(), d.prefix()
	d.numbers(&r.Requests, &r.Bytes, &r.Flagged, &r.WouldRefuse, &r.Refused, &r.RobotsReads, &r.Continued, &r.PeakPages)
	r.Last = start + min(d.number(v1MaxNumber), day)

	if url != "" {
		r.URLs = []string{url}
	}
	switch {
	case r.Section == MaybeWrong:
		r.Wanted = r.Kind != agent.Crawler || r.Purpose == agent.Search
	case r.Section == Traps:
		r.Detail = userAgent
	case r.Section == Addresses && r.Kind == agent.Person:
		r.Names = []Share{{Name: userAgent, Requests: r.Requests}}
	case r.Section == Addresses:
		name, forged := strings.CutSuffix(bot, " (forged)")
		r.Names = []Share{{name, forged, r.Requests}}
	}
	return r
}

func (d *v1Decoder) require(ok bool) bool {
	if !ok {
		d.damaged, d.rest = true, nil
	}
	return ok
}

func (d *v1Decoder) number(limit int64) int64 {
	n, size := binary.Uvarint(d.rest)
	if !d.require(size > 0 && n <= uint64(limit)) {
		return 0
	}
	d.rest = d.rest[size:]
	return int64(n)
}

func (d *v1Decoder) numbers(into ...*int64) {
	for _, n := range into {
		*n = d.number(v1MaxNumber)
	}
}

func (d *v1Decoder) bytes(limit int64) (taken []byte) {
	if n := int(d.number(limit)); d.require(n <= len(d.rest)) {
		taken, d.rest = d.rest[:n], d.rest[n:]
	}
	return taken
}

func (d *v1Decoder) word() string {
	if n := d.number(int64(len(d.words))); n > 0 {
		return d.words[n-1]
	}
	word := string(d.bytes(1024))
	d.words = append(d.words, word)
	return word
}

func (d *v1Decoder) prefix() netip.Prefix {
	octets := d.bytes(16)
	if len(octets) == 0 {
		return netip.Prefix{}
	}
	addr, ok := netip.AddrFromSlice(octets)
	d.require(ok)
	return netip.PrefixFrom(addr, int(d.number(int64(addr.BitLen()))))
}
