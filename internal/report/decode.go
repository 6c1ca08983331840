package report

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"errors"
	"math"
	"net/netip"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

var (
	errVersion = errors.New("the tally is in an unknown format")
	errDamaged = errors.New("the tally is damaged")
)

const (
	// maxNumber is beyond any real count, and low enough that sums do not overflow.
	maxNumber = 1 << 50
	maxWord   = 1024
)

// decoder's first error sticks, and from then on everything reads as zero.
type decoder struct {
	rest    []byte
	words   []string
	damaged bool
}

// selection is the part of a stored sheet that is wanted.
type selection struct {
	site    string // empty: all
	maxRows int
}

var everything = selection{maxRows: math.MaxInt}

// wants also takes otherSites' totals, which show that a site's own may be low.
func (s selection) wants(site string) bool {
	return s.site == "" || site == s.site || site == otherSites
}

func decode(data []byte, want selection) (*sheet, error) {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok || len(rest) == 0 {
		return nil, errDamaged
	}
	if rest[0] != formatVersion {
		return nil, errVersion
	}
	d := decoder{rest: rest[1:]}
	s := newSheet(d.number(maxNumber))
	s.step, s.serial = d.number(hour), uint64(d.number(maxNumber))
	d.require(s.start%hour == 0 && (s.step == slot || s.step == hour))
	for range d.number(maxSites + 1) {
		if name := d.word(); want.wants(name) {
			d.site(s.site(name), s.start)
		} else {
			d.site(&siteSheet{}, s.start)
		}
	}
	for r := new(row); len(d.rest) > 0 && len(s.rows) < want.maxRows; {
		if d.row(r, s.start); want.site == "" || r.site == want.site {
			s.addRow(r)
			r = new(row)
		}
	}
	if d.damaged {
		return nil, errDamaged
	}
	return s, nil
}

// site passes over the points if into has no map for them.
func (d *decoder) site(into *siteSheet, start int64) {
	d.numbers(&into.people, &into.helpers, &into.verified, &into.unverified, &into.bytes, &into.continued)
	for i := range into.offered {
		d.numbers(&into.offered[i])
	}
	for range d.number(int64(reason.Count)) {
		var why reason.Reason
		d.name(&why)
		sum := &into.reasons[why]
		d.numbers(&sum.flagged, &sum.wouldRefuse, &sum.refused, &sum.also)
	}
	for range d.number(day / slot) {
		var p point
		at := start + d.number(day/slot-1)*slot
		if d.numbers(&p[peopleBand], &p[servedBand], &p[blockedBand]); into.points != nil {
			into.points[at] = p
		}
	}
}

func (d *decoder) row(r *row, start int64) {
	r.section, r.known, r.line = section(d.number(int64(sectionCount-1))), d.number(1) == 1, int32(d.number(math.MaxInt32))
	for _, word := range [...]*string{&r.site, &r.name, &r.detail, &r.bot, &r.url, &r.userAgent} {
		*word = d.word()
	}
	for _, value := range [...]encoding.TextUnmarshaler{&r.kind, &r.purpose, &r.proof, &r.reason} {
		d.name(value)
	}
	r.from, r.address = d.prefix(), d.prefix()
	d.numbers(&r.requests, &r.bytes, &r.flagged, &r.wouldRefuse, &r.refused, &r.robotsReads, &r.continued, &r.peakPages)
	r.last = start + min(d.number(maxNumber), day)
}

func (d *decoder) require(ok bool) bool {
	if !ok {
		d.damaged, d.rest = true, nil
	}
	return ok
}

func (d *decoder) number(limit int64) int64 {
	n, size := binary.Uvarint(d.rest)
	if !d.require(size > 0 && n <= uint64(limit)) {
		return 0
	}
	d.rest = d.rest[size:]
	return int64(n)
}

func (d *decoder) numbers(into ...*int64) {
	for _, n := range into {
		*n = d.number(maxNumber)
	}
}

func (d *decoder) bytes(limit int64) (taken []byte) {
	if n := int(d.number(limit)); d.require(n <= len(d.rest)) {
		taken, d.rest = d.rest[:n], d.rest[n:]
	}
	return taken
}

func (d *decoder) word() string {
	if n := d.number(int64(len(d.words))); n > 0 {
		return d.words[n-1]
	}
	word := string(d.bytes(maxWord))
	d.words = append(d.words, word)
	return word
}

func (d *decoder) name(into encoding.TextUnmarshaler) {
	d.require(into.UnmarshalText([]byte(d.word())) == nil)
}

func (d *decoder) prefix() netip.Prefix {
	octets := d.bytes(16)
	if len(octets) == 0 {
		return netip.Prefix{}
	}
	addr, ok := netip.AddrFromSlice(octets)
	d.require(ok)
	return netip.PrefixFrom(addr, int(d.number(int64(addr.BitLen()))))
}
