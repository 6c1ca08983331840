package tally

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// A stored bucket is the magic, a version byte, and gzipped lines of JSON: the
// bucket with its totals, and then its rows, ranked so that a reader may stop early.
// Reasons are stored by name. A field can be added without raising the version.
//
// Version 3 has the layout of 2, with episodes, and with more bands and sections, which 2 would drop
// from its totals. In 2, Readers holds the unproven browsers too. A release skips the notes of a later
// version, says so in its report, and leaves them in the store.
const (
	magic          = "GKT"
	currentVersion = 3

	maxStoredPoints = 2048
	maxUnpacked     = 16 << 20
)

var (
	errVersion = errors.New("the tally is in an unknown format")
	errDamaged = errors.New("the tally is damaged")
)

// encode returns all of the bucket's totals and about rowBytes of its rows.
func (b *bucket) encode(rowBytes int) []byte {
	b.widen(maxStoredPoints)

	// None of this can fail: the values are plain, and the writer is memory.
	out := bytes.NewBuffer(append([]byte(magic), currentVersion))
	packer, _ := gzip.NewWriterLevel(out, gzip.BestSpeed)
	lines := json.NewEncoder(packer)
	_ = lines.Encode(b)
	_ = packer.Flush()
	limit := out.Len() + rowBytes
	for _, r := range b.rankedRows() {
		if out.Len() >= limit {
			break
		}
		_ = lines.Encode(r)
	}
	_ = packer.Close()
	return bytes.Clone(out.Bytes())
}

// decode reads all of the totals and the first rows: of one site, or for the empty name of all.
func decode(data []byte, rows int, site string) (b *bucket, err error) {
	rest, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok || len(rest) == 0 {
		return nil, errDamaged
	}
	version, rest := rest[0], rest[1:]
	b = newBucket(0, 0)
	keep := func(r *Row) (more bool) {
		if version < 3 {
			r.upgrade()
		}
		if r.Section < SectionCount && covers(site, r.Site) {
			b.row(r.Key).add(r)
		}
		return len(b.rows) < rows
	}
	switch version {
	case 1:
		ok = decodeV1(rest, b, keep)
	case 2, 3:
		ok = decodeLines(rest, b, keep)
	default:
		return nil, errVersion
	}
	if !ok || !b.check() {
		return nil, errDamaged
	}
	return b, nil
}

// upgrade masks the secrets that earlier versions kept in URLs. Those did not note whether a refused client had several addresses.
func (r *Row) upgrade() {
	for i, url := range r.URLs {
		r.URLs[i] = text.ShownURL(url)
	}
	r.Several = r.Section == MaybeWrong && !r.From.IsValid() && r.events() > 1
}

func decodeLines(data []byte, into *bucket, keep func(*Row) bool) (ok bool) {
	unpacker, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return false
	}
	// All of it is unpacked, since only the end shows whether the checksum holds.
	unpacked, err := io.ReadAll(io.LimitReader(unpacker, maxUnpacked))
	first, rest, _ := bytes.Cut(unpacked, []byte("\n"))
	if err != nil || json.Unmarshal(first, into) != nil {
		return false
	}
	for line := range bytes.Lines(rest) {
		// A row that only a later version can read, such as one with a new purpose, makes its list approximate.
		var r Row
		if json.Unmarshal(line, &r) == nil && !keep(&r) {
			break
		}
	}
	return true
}

// check counts a decoded bucket's points, and reports whether it is safe to add up and to draw.
func (b *bucket) check() bool {
	const lastStart = 1 << 37 // in the year 6325
	if b.Sites == nil || len(b.Sites) > maxSites*3/2 || len(b.Episodes) > maxEpisodes ||
		b.Start < 0 || b.Start > lastStart || b.Start%hour != 0 || b.Step < minute || b.Step > day || WiderStep(minute, b.Step) != b.Step {
		return false
	}
	for _, s := range b.Sites {
		if s == nil || s.Points == nil {
			return false
		}
		for at, p := range s.Points {
			// A request that meets the turn of the hour may be plotted on the other side of it.
			if p == nil || at < b.Start-day || at > b.Start+2*day {
				return false
			}
		}
		b.points += len(s.Points)
	}
	return true
}
