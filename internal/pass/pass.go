// Package pass makes and checks the two tokens of the continue page: the ticket
// in its form, and the pass that the button buys.
package pass

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

// Life is how long a pass lasts.
const Life = 24 * time.Hour

// A pass of format 1 is, in base 64: the format, the letter p, the expiry in Unix seconds
// (8 bytes, big-endian), the ID (8), and 18 bytes of an HMAC-SHA-256 over these and the holder.
const (
	passFormat = 1
	passKind   = 'p'
	bodySize   = 1 + 1 + 8 + 8
	passSize   = bodySize + 18
)

var encoding = base64.RawURLEncoding.Strict()

// ID tells one pass from another, so that it can be counted and voided. It is never zero.
type ID uint64

// NewID returns a random ID.
func NewID() ID {
	var id [8]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	return ID(binary.BigEndian.Uint64(id[:]) | 1)
}

// Key signs tokens. All servers that share a site need the same one.
type Key [32]byte

// NewKey returns a random key.
func NewKey() *Key {
	key := new(Key)
	_, _ = rand.Read(key[:]) // documented never to fail
	return key
}

// Holder is whom a pass is bound to. Address is missing where the client's own is not known.
type Holder struct {
	Site    string
	Address netip.Addr
}

// network is the holder's address, or its /64, since a device changes its address within that.
func (h Holder) network() [16]byte { return clientip.Prefix(h.Address).Addr().As16() }

// Issue returns a pass.
func (k *Key) Issue(id ID, to Holder, now time.Time) string {
	body := append(make([]byte, 0, passSize), passFormat, passKind)
	body = binary.BigEndian.AppendUint64(body, uint64(now.Add(Life).Unix()))
	body = binary.BigEndian.AppendUint64(body, uint64(id))
	return encoding.EncodeToString(append(body, k.sign(body, to)...))
}

// Check returns the ID of a genuine, unexpired pass of this holder, and zero for anything else.
func (k *Key) Check(token string, of Holder, now time.Time) ID {
	raw := decodeUnexpired(token, now)
	if raw == nil || !hmac.Equal(raw[bodySize:], k.sign(raw[:bodySize], of)) {
		return 0
	}
	return ID(binary.BigEndian.Uint64(raw[10:]))
}

// decodeUnexpired returns nil unless token has the shape of a pass that has time left.
func decodeUnexpired(token string, now time.Time) []byte {
	raw := decode(token, passSize)
	if raw == nil || raw[0] != passFormat || raw[1] != passKind || expired(raw[2:], now) {
		return nil
	}
	return raw
}

func expired(expiry []byte, now time.Time) bool {
	return now.Unix() >= int64(binary.BigEndian.Uint64(expiry))
}

func decode(token string, size int) []byte {
	if len(token) != encoding.EncodedLen(size) {
		return nil
	}
	raw, err := encoding.DecodeString(token)
	if err != nil || len(raw) != size {
		return nil
	}
	return raw
}

func (k *Key) sign(body []byte, to Holder) []byte {
	network := to.network()
	mac := hmac.New(sha256.New, k[:])
	mac.Write(body)
	mac.Write(network[:])
	mac.Write([]byte(to.Site))
	return mac.Sum(nil)[:passSize-bodySize]
}
