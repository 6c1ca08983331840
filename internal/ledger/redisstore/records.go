package redisstore

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// kind is a record's first byte. What the scripts compare is written in decimal,
// since Lua has no 64-bit integers.
type kind byte

const (
	banKind     kind = 'b' // id, rank, expiry, JSON
	droppedKind kind = 'd' // id, rank
	markKind    kind = 'm' // fact, key, until
	refusalKind kind = 'r' // class, time, JSON
	countsKind  kind = 'c' // any number of: counter, key, slot, n
	chargesKind kind = 'p' // any number of: key, at, cost
)

const (
	idSize         = 16
	rankSize       = 43
	banHeader      = idSize + rankSize + 12
	refusalHeader  = 1 + 15
	keySize        = 16
	markMemberSize = 1 + keySize
	countSize      = 1 + keySize + 8 + 2
	chargeSize     = keySize + 8 + 8

	// maxRecord is well above the largest ban or refusal that a ledger lets in.
	maxRecord = 64 << 10
	// maxSeconds is the latest time that the fixed-width fields hold.
	maxSeconds = 999_999_999_999
)

var bigEndian = binary.BigEndian

// encode returns the records of a batch. It leaves out what has expired, and
// what JSON cannot hold, which no second try would change.
func encode(out *ledger.Changes, now time.Time) (records []any) {
	for _, ban := range out.Dropped {
		records = append(records, appendRank(appendID([]byte{byte(droppedKind)}, ban), ban))
	}
	for _, ban := range out.Bans {
		var expires int64
		if at := ban.Expires(); !at.IsZero() {
			expires = min(max(at.Unix()+1, 1), maxSeconds)
		}
		if body, err := json.Marshal(ban); err == nil {
			records = append(records, fmt.Appendf(appendRank(appendID([]byte{byte(banKind)}, ban), ban), "%012d%s", expires, body))
		}
	}
	for _, mark := range out.Marks {
		if int(mark.Fact) < ledger.FactKinds && (mark.Until == 0 || mark.Until > now.Unix()) {
			record := appendKey([]byte{byte(markKind), byte(mark.Fact)}, mark.Key)
			records = append(records, strconv.AppendInt(record, min(mark.Until, maxSeconds), 10))
		}
	}
	for _, refusal := range out.Refusals {
		header := []byte{byte(refusalKind), byte(refusal.Class())}
		if body, err := json.Marshal(refusal); err == nil {
			records = append(records, fmt.Appendf(header, "%015d%s", max(refusal.Time.UnixMilli(), 0), body))
		}
	}
	if len(out.Counts) > 0 {
		record := []byte{byte(countsKind)}
		for _, c := range out.Counts {
			record = bigEndian.AppendUint64(appendKey(append(record, byte(c.Table)), c.Key), uint64(c.Slot))
			record = bigEndian.AppendUint16(record, uint16(min(c.N, ledger.MaxCount)))
		}
		records = append(records, record)
	}
	if len(out.Charges) > 0 {
		record := []byte{byte(chargesKind)}
		for _, c := range out.Charges {
			record = bigEndian.AppendUint64(bigEndian.AppendUint64(appendKey(record, c.Key), uint64(c.At)), uint64(c.Cost))
		}
		records = append(records, record)
	}
	return records
}

func appendID(to []byte, ban *ledger.Ban) []byte {
	sum := sha256.Sum256([]byte(ban.String()))
	return append(to, sum[:idSize]...)
}

// appendRank appends digits that sort as Ban.Supersedes does.
func appendRank(to []byte, ban *ledger.Ban) []byte {
	lifted := byte('0')
	if ban.Lifted {
		lifted = '1'
	}
	to = append(appendMoment(to, ban.Changed), lifted)
	if ban.Until.IsZero() {
		return append(to, "999999999999999999999"...)
	}
	return appendMoment(to, ban.Until)
}

func appendMoment(to []byte, t time.Time) []byte {
	const yearZeroToUnix = 62_167_219_200
	return fmt.Appendf(to, "%012d%09d", min(max(t.Unix()+yearZeroToUnix, 0), maxSeconds), t.Nanosecond())
}

func appendKey(to []byte, key ledger.Key) []byte {
	return bigEndian.AppendUint64(bigEndian.AppendUint64(to, uint64(key.Scope)), key.Who)
}

func readUint64(from string) uint64 { return bigEndian.Uint64([]byte(from[:8])) }

func readKey(from string) ledger.Key {
	return ledger.Key{Scope: ledger.Scope(readUint64(from)), Who: readUint64(from[8:])}
}

const (
	// A charge that was paid off this long ago was held up by an outage. Added
	// now, it would slow a crawler that has kept its delay.
	staleCharge = 10 * time.Second
	// What is dated further ahead than this would outstay everything that is dated rightly.
	maxSkew = time.Hour
)

// decoder gathers the records that are still of use, and counts those that cannot be read.
type decoder struct {
	in   *ledger.Changes
	now  time.Time
	junk int
}

// entry reads a log entry's records, each as its kind, its length, a colon and
// its body. Those that add up are left out of a repeat.
func (d *decoder) entry(records string, repeat bool) {
	for records != "" {
		k := kind(records[0])
		length, rest, _ := strings.Cut(records[1:], ":")
		n, err := strconv.Atoi(length)
		if err != nil || n < 0 || n > len(rest) {
			d.junk++
			return
		}
		if !repeat || k != countsKind && k != chargesKind {
			d.record(k, rest[:n])
		}
		records = rest[n:]
	}
}

// record passes over kinds that it does not know, and counts what it cannot read.
func (d *decoder) record(k kind, body string) {
	if read, known := readers[k]; known && !read(d, body) {
		d.junk++
	}
}

var readers = map[kind]func(*decoder, string) bool{
	banKind: (*decoder).ban, refusalKind: (*decoder).refusal, markKind: (*decoder).mark,
	countsKind: (*decoder).counts, chargesKind: (*decoder).charges,
}

func readJSON[T ledger.Ban | ledger.Refusal](body string, header int) (*T, bool) {
	value := new(T)
	return value, len(body) > header && len(body) < maxRecord && json.Unmarshal([]byte(body[header:]), value) == nil
}

func (d *decoder) ban(body string) bool {
	ban, ok := readJSON[ledger.Ban](body, banHeader)
	if ok && !ban.Expired(d.now) {
		d.in.Bans = append(d.in.Bans, ban)
	}
	return ok
}

func (d *decoder) refusal(body string) bool {
	refusal, ok := readJSON[ledger.Refusal](body, refusalHeader)
	if ok && refusal.Time.Before(d.now.Add(maxSkew)) {
		d.in.Refusals = append(d.in.Refusals, refusal)
	}
	return ok
}

func (d *decoder) mark(body string) bool {
	if len(body) <= markMemberSize {
		return false
	}
	until, err := strconv.ParseInt(body[markMemberSize:], 10, 64)
	if err == nil && (until == 0 || until > d.now.Unix()) {
		d.in.Marks = append(d.in.Marks, ledger.Mark{Fact: ledger.Fact(body[0]), Key: readKey(body[1:]), Until: until})
	}
	return err == nil
}

func (d *decoder) counts(body string) bool {
	for ; len(body) >= countSize; body = body[countSize:] {
		d.in.Counts = append(d.in.Counts, ledger.Count{
			Table: ledger.Table(body[0]), Key: readKey(body[1:]), Slot: int64(readUint64(body[1+keySize:])),
			N: int(bigEndian.Uint16([]byte(body[countSize-2 : countSize]))),
		})
	}
	return body == ""
}

func (d *decoder) charges(body string) bool {
	for ; len(body) >= chargeSize; body = body[chargeSize:] {
		c := ledger.Charge{Key: readKey(body), At: int64(readUint64(body[keySize:])), Cost: time.Duration(readUint64(body[keySize+8:]))}
		if at := time.Unix(0, c.At); at.Add(c.Cost).After(d.now.Add(-staleCharge)) && at.Before(d.now.Add(maxSkew)) {
			// A clock that runs ahead must not add its lead to the debt.
			c.At = min(c.At, d.now.UnixNano())
			d.in.Charges = append(d.in.Charges, c)
		}
	}
	return body == ""
}
