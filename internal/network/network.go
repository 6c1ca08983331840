// Package network tells which network an address belongs to, from the owner's ASN database.
package network

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/oschwald/maxminddb-golang/v2"
)

// Number is that of an autonomous system. Zero is nobody's.
type Number uint32

func (n Number) String() string { return "AS" + strconv.FormatUint(uint64(n), 10) }

// MarshalText implements [encoding.TextMarshaler].
func (n Number) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText reads AS64496, or the bare number.
func (n *Number) UnmarshalText(text []byte) error {
	parsed, err := strconv.ParseUint(strings.TrimPrefix(strings.ToUpper(string(text)), "AS"), 10, 32)
	if err != nil || parsed == 0 {
		return fmt.Errorf("bad network %q; accepted: its number, such as AS64496", text)
	}
	*n = Number(parsed)
	return nil
}

// Network is an autonomous system.
type Network struct {
	Number Number `maxminddb:"autonomous_system_number"`
	Name   string `maxminddb:"autonomous_system_organization"`
}

// DB is a file in MaxMind's format. It is safe for concurrent use, and a nil one knows no address.
type DB struct {
	path   string
	reader atomic.Pointer[maxminddb.Reader]
	tried  string // the file's time and size when it was last read, so that each fault is told once
}

// Open reads the whole file, so that it can be overwritten while it is in use.
func Open(path string) (*DB, error) {
	db := &DB{path: path}
	if err := db.Refresh(); err != nil {
		return nil, err
	}
	return db, nil
}

// Refresh reads the file again if it has changed. After an error the last good copy stays.
// Only one goroutine may call it.
func (db *DB) Refresh() error {
	if db == nil {
		return nil
	}
	var stamp string // empty while it is missing
	if info, err := os.Stat(db.path); err == nil {
		stamp = fmt.Sprint(info.ModTime(), info.Size())
	}
	if stamp == db.tried && db.reader.Load() != nil {
		return nil
	}
	db.tried = stamp
	data, err := os.ReadFile(db.path)
	if err != nil {
		return err
	}
	reader, err := maxminddb.OpenBytes(data)
	if err != nil {
		return fmt.Errorf("%s is no whole .mmdb file (a download may need unpacking): %w", db.path, err)
	}
	if err := check(reader); err != nil {
		return fmt.Errorf("%s: %w", db.path, err)
	}
	db.reader.Store(reader)
	return nil
}

// check walks the whole tree, since damage would otherwise show only as addresses that match nothing.
func check(reader *maxminddb.Reader) error {
	var found Network
	for result := range reader.Networks() {
		err := result.Err()
		if found.Number == 0 {
			err = result.Decode(&found)
		}
		if err != nil {
			return fmt.Errorf("it is damaged: %w", err)
		}
	}
	if found.Number == 0 {
		return errors.New("it has no autonomous_system_number; accepted: an ASN database, such as GeoLite2 ASN or DB-IP's ASN Lite")
	}
	return nil
}

// Lookup returns the zero Network for an address that the file does not know.
func (db *DB) Lookup(addr netip.Addr) Network {
	if db == nil || !addr.IsValid() {
		return Network{}
	}
	var n Network
	if db.reader.Load().Lookup(addr.Unmap()).Decode(&n) != nil {
		return Network{}
	}
	return n
}
