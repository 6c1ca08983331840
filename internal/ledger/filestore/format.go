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

// frame adds a tag, a length and a checksum. bbolt does not check its data pages.
func frame(tag string, body []byte) []byte {
	out := append(make([]byte, 0, headerSize+len(body)), tag...)
	out = binary.BigEndian.AppendUint32(out, uint32(len(body)))
	out = binary.BigEndian.AppendUint32(out, crc32.ChecksumIEEE(body))
	return append(out, body...)
}

func unframe(tag string, raw []byte) ([]byte, error) {
	if len(raw) >= headerSize && string(raw[:len(tag)]) == tag {
		size, sum, rest := binary.BigEndian.Uint32(raw[4:]), binary.BigEndian.Uint32(raw[8:]), raw[headerSize:]
		if uint64(size) <= uint64(len(rest)) && crc32.ChecksumIEEE(rest[:size]) == sum {
			return rest[:size], nil
		}
	}
	return nil, damaged("a record fails its checksum")
}

// seal adds a checksum of key and value, for a record that has part of its meaning in its key.
func seal(key, value []byte) []byte {
	return binary.BigEndian.AppendUint32(value, crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value))
}

func unseal(key, raw []byte) (value []byte, ok bool) {
	if len(raw) < crc32.Size {
		return nil, false
	}
	value, sum := raw[:len(raw)-crc32.Size], binary.BigEndian.Uint32(raw[len(raw)-crc32.Size:])
	return value, crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, value) == sum
}

type record interface{ ledger.Ban | ledger.Refusal }

func put[T record](bucket *bolt.Bucket, key []byte, tag string, value *T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, frame(tag, body))
}

func decode[T record](tag string, raw []byte) (*T, error) {
	body, err := unframe(tag, raw)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if err := json.Unmarshal(body, value); err != nil {
		return nil, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return value, nil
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
	if err := check(tx); err != nil {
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
		mark, err := decodeMark(key, raw)
		in.Marks = append(in.Marks, mark)
		return err
	case string(notesBucket):
		_, err := decodeNote(key, raw)
		return err
	}
	refusal, err := decode[ledger.Refusal](refusalTag, raw)
	in.Refusals = append(in.Refusals, refusal)
	return err
}

func markKey(mark ledger.Mark) []byte {
	key := append(make([]byte, 0, markKeySize), byte(mark.Fact))
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(key, uint64(mark.Key.Scope)), mark.Key.Who)
}

func decodeMark(key, raw []byte) (ledger.Mark, error) {
	raw, ok := unseal(key, raw)
	if !ok || len(key) != markKeySize || len(raw) != 8 {
		return ledger.Mark{}, damaged("a mark cannot be read")
	}
	return ledger.Mark{
		Fact:  ledger.Fact(key[0]),
		Key:   ledger.Key{Scope: ledger.Scope(binary.BigEndian.Uint64(key[1:])), Who: binary.BigEndian.Uint64(key[9:])},
		Until: int64(binary.BigEndian.Uint64(raw)),
	}, nil
}

func writeNote(tx *bolt.Tx, note ledger.Note) error {
	body := append(binary.BigEndian.AppendUint64(nil, uint64(note.Expires.UnixMilli())), note.Value...)
	return tx.Bucket(notesBucket).Put([]byte(note.Name), seal([]byte(note.Name), body))
}

// decodeNote's Value is valid only within the transaction.
func decodeNote(key, raw []byte) (ledger.Note, error) {
	body, ok := unseal(key, raw)
	if !ok || len(body) < 8 {
		return ledger.Note{}, damaged("a note cannot be read")
	}
	return ledger.Note{Name: string(key), Expires: time.UnixMilli(int64(binary.BigEndian.Uint64(body))), Value: body[8:]}, nil
}

func readNotes(tx *bolt.Tx, prefix string, now time.Time) (notes []ledger.Note, _ error) {
	cursor := tx.Bucket(notesBucket).Cursor()
	for key, raw := cursor.Seek([]byte(prefix)); key != nil && bytes.HasPrefix(key, []byte(prefix)); key, raw = cursor.Next() {
		note, err := decodeNote(key, raw)
		if err != nil {
			return nil, err
		}
		if note.Expires.After(now) {
			note.Value = bytes.Clone(note.Value)
			notes = append(notes, note)
		}
	}
	return notes, nil
}
