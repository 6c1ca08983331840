package visit

import (
	"math/rand/v2"
	"strings"
)

// idDigits is Crockford's base 32, which survives being read out on the telephone.
const (
	idDigits     = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
	seriesDigits = 7
	randomDigits = 6
)

// ID is the reference of a refusal, such as K3F9Q2M-7XW4TB. The part before the
// hyphen is the same throughout a series, so that the reference of a repeat
// that was not recorded still leads to the refusals that were.
type ID [seriesDigits + 1 + randomDigits]byte

// NewID returns a new reference within a series.
func NewID(series uint64) (id ID) {
	spell := func(digits []byte, bits uint64) {
		for i := range digits {
			digits[i], bits = idDigits[bits%32], bits/32
		}
	}
	spell(id[:seriesDigits], series)
	id[seriesDigits] = '-'
	spell(id[seriesDigits+1:], rand.Uint64())
	return id
}

// String is empty for the zero ID.
func (id ID) String() string {
	if id == (ID{}) {
		return ""
	}
	return string(id[:])
}

// Episode is the part that one client's repeated refusals share, with its hyphen.
func (id ID) Episode() string { return string(id[:seriesDigits+1]) }

var misheard = strings.NewReplacer("O", "0", "I", "1", "L", "1", "-", "", " ", "")

// ParseID reads a reference as a person may pass it on: in any case, with or without its hyphen.
func ParseID(s string) (id ID, ok bool) {
	s = misheard.Replace(strings.ToUpper(s))
	if len(s) != seriesDigits+randomDigits || strings.Trim(s, idDigits) != "" {
		return id, false
	}
	copy(id[:], s[:seriesDigits]+"-"+s[seriesDigits:])
	return id, true
}
