package filestore

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// version is the file's format. A change needs a migration from every earlier one.
//
// The file is a bbolt database. Integers are big-endian, and checksums are CRC-32 (IEEE).
//
//	bucket             key                    value
//	meta               version                the format, in decimal
//	bans               RANGE ORIGIN SITE      \0GKB, length (4 bytes), checksum (4), JSON of a ledger.Ban
//	refusals,          sequence number (8)    \0GKR, length (4), checksum (4), JSON of a ledger.Refusal
//	doubtful-refusals,
//	flags
//	marks              fact (1), key (16)     expiry in Unix seconds (8), checksum of key and value (4)
//	notes              FOLDER/NAME            expiry in Unix milliseconds (8), the note, checksum of key and value (4)
//
// The sequence number of bans is how many records it holds, since bbolt would not miss one.
// Unknown reasons, origins, facts, JSON fields and buckets are no damage, and are kept.
//
// Format 1 lacks flags and that count, and its readers take an unknown reason for damage.
const version = 2

var (
	metaBucket  = []byte("meta")
	versionKey  = []byte("version")
	bansBucket  = []byte("bans")
	marksBucket = []byte("marks")
	notesBucket = []byte("notes")

	refusalBuckets = [ledger.Classes][]byte{
		ledger.PlainClass: []byte("refusals"), ledger.DoubtfulClass: []byte("doubtful-refusals"), ledger.FlaggedClass: []byte("flags"),
	}
	dataBuckets = append([][]byte{bansBucket, marksBucket, notesBucket}, refusalBuckets[:]...)

	errBadFrame = damaged("a ban or a refusal cannot be read")
	errBadSeal  = damaged("a mark or a note cannot be read")

	bigEndian = binary.BigEndian
)

// A ban or a refusal opens with a tag, by which it can be found in a damaged file.
// No JSON holds a NUL, so a client's text cannot imitate one.
const (
	banTag     = "\x00GKB"
	refusalTag = "\x00GKR"

	headerSize  = len(banTag) + 8
	markKeySize = 17

	// firstCommit is the id of the first transaction that writes to a bbolt file.
	firstCommit = 2
)

// put frames a record with a tag, a length and a checksum. bbolt does not check its data pages.
func put[T ledger.Ban | ledger.Refusal](bucket *bolt.Bucket, key []byte, tag string, record *T) error {
	body, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return bucket.Put(key, frame(tag, body))
}

func frame(tag string, body []byte) []byte {
	header := bigEndian.AppendUint32(bigEndian.AppendUint32([]byte(tag), uint32(len(body))), crc32.ChecksumIEEE(body))
	return append(header, body...)
}

// decode reads the frame at the start of raw.
func decode[T ledger.Ban | ledger.Refusal](tag string, raw []byte) (*T, error) {
	if len(raw) >= headerSize && string(raw[:len(tag)]) == tag {
		size, sum, rest, record := bigEndian.Uint32(raw[4:]), bigEndian.Uint32(raw[8:]), raw[headerSize:], new(T)
		if uint64(size) <= uint64(len(rest)) && crc32.ChecksumIEEE(rest[:size]) == sum && json.Unmarshal(rest[:size], record) == nil {
			return record, nil
		}
	}
	return nil, errBadFrame
}

// seal makes the value of a mark or a note. Its checksum covers the key, which holds part of its meaning.
func seal(key []byte, expires int64, body []byte) []byte {
	value := append(bigEndian.AppendUint64(nil, uint64(expires)), body...)
	return bigEndian.AppendUint32(value, crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value))
}

// unseal's body is valid only within the transaction.
func unseal(key, raw []byte) (expires int64, body []byte, _ error) {
	end := len(raw) - crc32.Size
	if end < 8 || crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, raw[:end]) != bigEndian.Uint32(raw[end:]) {
		return 0, nil, errBadSeal
	}
	return int64(bigEndian.Uint64(raw)), raw[8:end], nil
}

// expiry is zero if there is no such mark or note. One that cannot be read is as good as none: it gets replaced.
func expiry(bucket *bolt.Bucket, key []byte) int64 {
	expires, _, _ := unseal(key, bucket.Get(key))
	return expires
}

// prepare brings a new file, or one of an earlier format, to this one.
func prepare(tx *bolt.Tx) error {
	for _, name := range append([][]byte{metaBucket}, dataBuckets...) {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	bans := tx.Bucket(bansBucket)
	if err := bans.SetSequence(uint64(bans.Stats().KeyN)); err != nil {
		return err
	}
	return tx.Bucket(metaBucket).Put(versionKey, []byte(strconv.Itoa(version)))
}

func readVersion(tx *bolt.Tx) (int, error) {
	meta := tx.Bucket(metaBucket)
	switch {
	case meta == nil && tx.Bucket(refusalBuckets[ledger.DoubtfulClass]) == nil:
		return 0, errors.New("it is some other program's database, and is left untouched")
	case meta == nil:
		return 0, damaged("it lacks its version")
	}
	found, err := strconv.Atoi(string(meta.Get(versionKey)))
	if err != nil || found < 1 {
		return 0, damaged("its version cannot be read")
	}
	if found > version {
		return 0, fmt.Errorf("it has format %d, from a newer gatekeeper, and is left untouched; this one reads format %d. "+
			"Upgrade, or give `store file` another path", found, version)
	}
	return found, nil
}

// read checks every record, and returns those that are still of use. Expired bans are in Dropped.
func read(tx *bolt.Tx, now time.Time) (*ledger.Changes, error) {
	if first, _ := tx.Cursor().First(); first == nil && tx.ID() < firstCommit {
		// The process that made the file died before its first write.
		return new(ledger.Changes), nil
	}
	format, err := readVersion(tx)
	if err != nil {
		return nil, err
	}
	if err := checkKeys(tx); err != nil {
		return nil, err
	}
	in := new(ledger.Changes)
	for _, name := range dataBuckets {
		if bucket := tx.Bucket(name); bucket != nil {
			err = bucket.ForEach(func(key, raw []byte) error { return readRecord(in, name, key, raw) })
		} else if format > 1 || !bytes.Equal(name, refusalBuckets[ledger.FlaggedClass]) {
			err = damaged("it lacks its " + string(name))
		}
		if err != nil {
			return nil, err
		}
	}
	if format > 1 && tx.Bucket(bansBucket).Sequence() != uint64(len(in.Bans)) {
		return nil, damaged("a ban is missing")
	}
	in.Dropped = slices.DeleteFunc(slices.Clone(in.Bans), func(ban *ledger.Ban) bool { return !ban.Expired(now) })
	in.Bans = slices.DeleteFunc(in.Bans, func(ban *ledger.Ban) bool { return ban.Expired(now) })
	in.Marks = slices.DeleteFunc(in.Marks, func(mark ledger.Mark) bool { return mark.Until <= now.Unix() })
	return in, nil
}

func readRecord(in *ledger.Changes, bucket, key, raw []byte) error {
	switch string(bucket) {
	case string(bansBucket):
		ban, err := decode[ledger.Ban](banTag, raw)
		if in.Bans = append(in.Bans, ban); err == nil && ban.String() != string(key) {
			return damaged("a ban is filed under the wrong key")
		}
		return err
	case string(marksBucket):
		until, _, err := unseal(key, raw)
		if err != nil || len(key) != markKeySize {
			return errBadSeal
		}
		who := ledger.Key{Scope: ledger.Scope(bigEndian.Uint64(key[1:])), Who: bigEndian.Uint64(key[9:])}
		in.Marks = append(in.Marks, ledger.Mark{Fact: ledger.Fact(key[0]), Key: who, Until: until})
		return nil
	case string(notesBucket):
		_, _, err := unseal(key, raw)
		return err
	}
	refusal, err := decode[ledger.Refusal](refusalTag, raw)
	in.Refusals = append(in.Refusals, refusal)
	return err
}

func markKey(mark ledger.Mark) []byte {
	return bigEndian.AppendUint64(bigEndian.AppendUint64([]byte{byte(mark.Fact)}, uint64(mark.Key.Scope)), mark.Key.Who)
}

func readNotes(tx *bolt.Tx, prefix string, now time.Time) (notes []ledger.Note, _ error) {
	cursor := tx.Bucket(notesBucket).Cursor()
	for key, raw := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, raw = cursor.Next() {
		expires, value, err := unseal(key, raw)
		if err != nil {
			return nil, err
		}
		if expires > now.UnixMilli() {
			notes = append(notes, ledger.Note{Name: string(key), Value: bytes.Clone(value), Expires: time.UnixMilli(expires)})
		}
	}
	return notes, nil
}
