package filestore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

const (
	// The file is swept after this many writes, or this long.
	sweepAfter = 20_000
	sweepEvery = time.Hour

	maxMarksPerFact = 32_768
	maxNoteBytes    = 32 << 20 // for each folder
)

func (s *Store) write(tx *bolt.Tx, out *ledger.Changes) error {
	if err := writeBans(tx.Bucket(bansBucket), out); err != nil {
		return err
	}
	if err := writeMarks(tx.Bucket(marksBucket), out.Marks); err != nil {
		return err
	}
	for _, refusal := range out.Refusals {
		if err := writeRefusal(tx, refusal); err != nil {
			return err
		}
	}
	for _, note := range out.Notes {
		if err := writeNote(tx, note); err != nil {
			return err
		}
		s.written += len(note.Value) >> 10
	}
	s.written += len(out.Marks) + len(out.Notes)
	return nil
}

// sweepIfDue has a transaction of its own, so that its pages and a batch's are not in memory together.
func (s *Store) sweepIfDue() error {
	now := s.now()
	if s.db == nil || now.Sub(s.lastSweep) <= sweepEvery && s.written <= sweepAfter {
		return nil
	}
	s.written, s.lastSweep = 0, now
	return s.update(func(tx *bolt.Tx) error { return sweep(tx, now) })
}

func writeBans(bucket *bolt.Bucket, out *ledger.Changes) error {
	count := bucket.Sequence()
	stored := func(key []byte) *ledger.Ban {
		// A record that cannot be read is as good as none: it gets replaced.
		ban, _ := decode[ledger.Ban](banTag, bucket.Get(key))
		return ban
	}
	for _, ban := range out.Dropped {
		key := []byte(ban.String())
		if old := stored(key); old != nil && !old.Supersedes(ban) {
			count--
			if err := bucket.Delete(key); err != nil {
				return err
			}
		}
	}
	// bbolt splits pages only at commit, so a large batch is slow unless it comes in order.
	keyed := make(map[*ledger.Ban]string, len(out.Bans))
	for _, ban := range out.Bans {
		keyed[ban] = ban.String()
	}
	for _, ban := range slices.SortedFunc(slices.Values(out.Bans), func(a, b *ledger.Ban) int { return cmp.Compare(keyed[a], keyed[b]) }) {
		if key := []byte(keyed[ban]); ban.Supersedes(stored(key)) {
			if bucket.Get(key) == nil {
				count++
			}
			if err := put(bucket, key, banTag, ban); err != nil {
				return err
			}
		}
	}
	return bucket.SetSequence(count)
}

func writeMarks(bucket *bolt.Bucket, marks []ledger.Mark) (err error) {
	inKeyOrder := func(a, b ledger.Mark) int {
		return cmp.Or(cmp.Compare(a.Fact, b.Fact), cmp.Compare(a.Key.Scope, b.Key.Scope), cmp.Compare(a.Key.Who, b.Key.Who))
	}
	for _, mark := range slices.SortedFunc(slices.Values(marks), inKeyOrder) {
		key := markKey(mark)
		// A record that cannot be read gets replaced.
		stored, _ := decodeMark(key, bucket.Get(key))
		if mark.Until == 0 {
			err = bucket.Delete(key)
		} else if mark.Until > stored.Until {
			err = bucket.Put(key, seal(key, binary.BigEndian.AppendUint64(nil, uint64(mark.Until))))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// writeRefusal appends to a numbered log, and drops the record that falls off its end.
func writeRefusal(tx *bolt.Tx, refusal *ledger.Refusal) error {
	bucket := tx.Bucket(refusalBuckets[refusal.Class()])
	n, err := bucket.NextSequence()
	if err != nil {
		return err
	}
	if err := bucket.Delete(binary.BigEndian.AppendUint64(nil, n-ledger.MaxRefusals)); err != nil {
		return err
	}
	return put(bucket, binary.BigEndian.AppendUint64(nil, n), refusalTag, refusal)
}

// sweep deletes the marks and notes that have expired. Past a cap, it also deletes what expires first.
// Expired bans are dropped by the ledger, and when the file is opened.
func sweep(tx *bolt.Tx, now time.Time) error {
	err := trim(tx.Bucket(marksBucket), now, maxMarksPerFact, func(key, raw []byte) (item, error) {
		mark, err := decodeMark(key, raw)
		return item{class: string(rune(mark.Fact)), expires: mark.Until, weight: 1}, err
	})
	if err != nil {
		return err
	}
	return trim(tx.Bucket(notesBucket), now, maxNoteBytes, func(key, raw []byte) (item, error) {
		note, err := decodeNote(key, raw)
		folder, _, _ := bytes.Cut(key, []byte("/"))
		return item{class: string(folder), expires: note.Expires.Unix() + 1, weight: int64(len(key) + len(raw))}, err
	})
}

type item struct {
	key             []byte
	class           string // each class has the limit to itself
	expires, weight int64
}

func trim(bucket *bolt.Bucket, now time.Time, limit int64, describe func(key, raw []byte) (item, error)) error {
	items := make([]item, 0, bucket.Stats().KeyN)
	err := bucket.ForEach(func(key, raw []byte) error {
		it, err := describe(key, raw)
		it.key = key
		items = append(items, it)
		return err
	})
	if err != nil {
		return err
	}
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(b.expires, a.expires) })
	kept := map[string]int64{}
	for _, it := range items {
		if kept[it.class] += it.weight; it.expires <= now.Unix() || kept[it.class] > limit {
			if err := bucket.Delete(it.key); err != nil {
				return err
			}
		}
	}
	return nil
}
