package pass

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"net/netip"
	"time"

	"golang.org/x/crypto/chacha20poly1305"
)

// ticketLife is how long a continue page's button works, in a tab that was left open.
const ticketLife = 24 * time.Hour

// Ticket is what the form of a continue page carries.
type Ticket struct {
	// Holder was shown the page. It may press from another address.
	Holder
	Question
}

// Question says which swarm or overload a continue page was shown for, so that the press can be counted there.
type Question struct {
	Episode uint64    // zero if there is none
	Began   time.Time // when its sample began
}

// A ticket of format 3 is, in base 64: the format, a nonce, and then the expiry, the address and
// the question, sealed with XChaCha20-Poly1305 for one site. The address is sealed because URLs are logged.
const (
	ticketFormat = 3
	sealedFrom   = 1 + chacha20poly1305.NonceSizeX
	ticketSize   = sealedFrom + 8 + 16 + 8 + 8 + chacha20poly1305.Overhead
)

// Seal returns the token of a continue page.
func (k *Key) Seal(t Ticket, now time.Time) string {
	raw := make([]byte, sealedFrom, ticketSize)
	raw[0] = ticketFormat
	_, _ = rand.Read(raw[1:]) // documented never to fail
	network := t.network()
	plain := append(binary.BigEndian.AppendUint64(raw[sealedFrom:], uint64(now.Add(ticketLife).Unix())), network[:]...)
	plain = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(plain, t.Episode), uint64(t.Began.Unix()))
	return encoding.EncodeToString(k.aead().Seal(raw, raw[1:], plain, []byte(t.Site)))
}

// Redeem opens a genuine, unexpired ticket of this site.
func (k *Key) Redeem(token, site string, now time.Time) (t Ticket, ok bool) {
	raw := decode(token, ticketSize)
	if raw == nil || raw[0] != ticketFormat {
		return t, false
	}
	plain, err := k.aead().Open(nil, raw[1:sealedFrom], raw[sealedFrom:], []byte(site))
	if err != nil || expired(plain, now) {
		return t, false
	}
	return Ticket{
		Holder{site, netip.AddrFrom16([16]byte(plain[8:])).Unmap()},
		Question{binary.BigEndian.Uint64(plain[24:]), time.Unix(int64(binary.BigEndian.Uint64(plain[32:])), 0)},
	}, true
}

func (k *Key) aead() cipher.AEAD {
	aead, _ := chacha20poly1305.NewX(k[:]) // fails only for a key of another size
	return aead
}
