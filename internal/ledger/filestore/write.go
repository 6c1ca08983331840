package filestore

import (
	"bytes"
	"cmp"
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

func (s *Store) save(out *ledger.Changes) error {
	if out.Empty() {
		return nil
	}
	if err := s.transact((*bolt.DB).Update, func(tx *bolt.Tx) error { return s.write(tx, out) }); err != nil {
		return err
	}
	now := s.now()
	if now.Sub(s.lastSweep) <= sweepEvery && s.written <= sweepAfter {
		return nil
	}
	s.written, s.lastSweep = 0, now
	return s.sweep(now)
}

// write returns the first error, which undoes all of it.
func (s *Store) write(tx *bolt.Tx, out *ledger.Changes) error {
	err := writeBans(tx, out)
	for _, refusal := range out.Refusals {
		err = cmp.Or(err, writeRefusal(tx, refusal))
	}
	for _, mark := range out.Marks {
		err = cmp.Or(err, writeMark(tx, mark))
		s.written++
	}
	for _, note := range out.Notes {
		err = cmp.Or(err, writeNote(tx, note))
		s.written += 1 + len(note.Value)>>10
	}
	return err
}

func writeBans(tx *bolt.Tx, out *ledger.Changes) (err error) {
	bucket := tx.Bucket(bansBucket)
	bucket.FillPercent = 0.75 // a batch is sorted, and would otherwise leave its pages half empty
	count := bucket.Sequence()
	for _, ban := range out.Dropped {
		key := []byte(ban.String())
		if old, _ := decode[ledger.Ban](banTag, bucket.Get(key)); old != nil && !old.Supersedes(ban) {
			count--
			err = cmp.Or(err, bucket.Delete(key))
		}
	}
	for _, ban := range out.Bans {
		key := []byte(ban.String())
		raw := bucket.Get(key)
		if raw == nil {
			count++
		}
		// A record that cannot be read is as good as none: it gets replaced.
		if old, _ := decode[ledger.Ban](banTag, raw); ban.Supersedes(old) {
			err = cmp.Or(err, put(bucket, key, banTag, ban))
		}
	}
	return cmp.Or(err, bucket.SetSequence(count))
}

// writeRefusal appends to a numbered log, and drops the record that falls off its end.
func writeRefusal(tx *bolt.Tx, refusal *ledger.Refusal) error {
	bucket := tx.Bucket(refusalBuckets[refusal.Class()])
	bucket.FillPercent = 1 // nothing is ever put between two records
	n, err := bucket.NextSequence()
	newest, fallen := bigEndian.AppendUint64(nil, n), bigEndian.AppendUint64(nil, n-ledger.MaxRefusals)
	return cmp.Or(err, bucket.Delete(fallen), put(bucket, newest, refusalTag, refusal))
}

func writeMark(tx *bolt.Tx, mark ledger.Mark) error {
	bucket, key := tx.Bucket(marksBucket), markKey(mark)
	if mark.Until == 0 {
		return bucket.Delete(key)
	}
	return bucket.Put(key, seal(key, max(mark.Until, expiry(bucket, key)), nil))
}

func writeNote(tx *bolt.Tx, note ledger.Note) error {
	return tx.Bucket(notesBucket).Put([]byte(note.Name), seal([]byte(note.Name), note.Expires.UnixMilli(), note.Value))
}

// sweep deletes the marks and notes that have expired. Past a cap, it also deletes what expires first.
// Expired bans are dropped by the ledger, and when the file is opened.
func (s *Store) sweep(now time.Time) error {
	byFact := func(key, _ []byte) ([]byte, int) { return key[:1], 1 }
	byFolder := func(key, raw []byte) ([]byte, int) {
		folder, _, _ := bytes.Cut(key, []byte("/"))
		return folder, len(key) + len(raw)
	}
	if err := s.trim(marksBucket, now.Unix(), maxMarksPerFact, byFact); err != nil {
		return err
	}
	return s.trim(notesBucket, now.UnixMilli(), maxNoteBytes, byFolder)
}

// weigher tells which class a record is in, and how much of that class's limit it takes.
type weigher func(key, raw []byte) (class []byte, weight int)

// trim deletes a few neighbours at a time, since a transaction holds every page that it changes in memory.
func (s *Store) trim(bucket []byte, now int64, limit int, weigh weigher) error {
	var keys []string
	err := s.transact((*bolt.DB).View, func(tx *bolt.Tx) (err error) {
		keys, err = surplus(tx.Bucket(bucket), now, limit, weigh)
		return err
	})
	slices.Sort(keys)
	for batch := range slices.Chunk(keys, 2048) {
		if err != nil {
			break
		}
		err = s.transact((*bolt.DB).Update, func(tx *bolt.Tx) (err error) {
			for _, key := range batch {
				err = cmp.Or(err, tx.Bucket(bucket).Delete([]byte(key)))
			}
			return err
		})
	}
	return err
}

// surplus returns the keys of what has expired or is past its class's limit.
func surplus(bucket *bolt.Bucket, now int64, limit int, weigh weigher) (keys []string, err error) {
	type record struct {
		key, raw []byte
		expires  int64
	}
	records := make([]record, 0, bucket.Stats().KeyN)
	err = bucket.ForEach(func(key, raw []byte) error {
		expires, _, err := unseal(key, raw)
		records = append(records, record{key, raw, expires})
		return err
	})
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(b.expires, a.expires) })
	kept := map[string]int{}
	for _, r := range records {
		class, weight := weigh(r.key, r.raw)
		if kept[string(class)] += weight; r.expires <= now || kept[string(class)] > limit {
			keys = append(keys, string(r.key))
		}
	}
	return keys, err
}
