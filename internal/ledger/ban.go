package ledger

import (
	"net/netip"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Origin says how a ban came about. Bans of different origins never displace one another.
type Origin string

// The origins.
const (
	Manual    Origin = "manual"
	Automatic Origin = "automatic"
	Observed  Origin = "observed" // what the gate would have done; it binds nothing
	Allowed   Origin = "allowed"  // no ban, but the owner's word that the address is to be served
)

// maxName bounds the name of an origin or a reason that only a later version knows.
const maxName = 64

// Effective returns the origin that o is treated as. One that only a later version
// knows binds as an automatic ban does, which leaves a person a way in. So an origin
// that must bind nothing needs a new version of each store's format.
func (o Origin) Effective() Origin {
	switch o {
	case Manual, Observed, Allowed:
		return o
	}
	return Automatic
}

// ByHand reports whether the owner made the record.
func (o Origin) ByHand() bool { return o == Manual || o == Allowed }

// banMemory is how long a ban is remembered after it ends, to double the next
// one and to keep a server that missed an unban from bringing the ban back.
const banMemory = 30 * 24 * time.Hour

// BanKey identifies a ban. A later ban with the same key replaces the earlier.
type BanKey struct {
	Prefix netip.Prefix `json:"prefix"`
	Site   string       `json:"site,omitempty"` // empty: every site
	Origin Origin       `json:"origin"`
}

// String is unique to the key, for stores to file it under.
func (k BanKey) String() string { return k.Prefix.String() + " " + string(k.Origin) + " " + k.Site }

// Ban is a ban or an allowance, past or present. It is not changed once it is in a ledger.
type Ban struct {
	BanKey
	Reason   reason.Name `json:"reason,omitempty"`  // the last offence, if automatic
	Comment  string      `json:"comment,omitempty"` // the owner's words, if manual
	Name     string      `json:"name,omitempty"`    // the bot that earned it
	Since    time.Time   `json:"since"`
	Until    time.Time   `json:"until,omitzero"`    // zero: for ever
	Count    int         `json:"count,omitempty"`   // 1 for the first automatic ban, 2 for the next
	Person   bool        `json:"person,omitempty"`  // earned under a browser's User-Agent
	Widened  bool        `json:"widened,omitempty"` // to the server or the /48, after many others
	Lifted   bool        `json:"lifted,omitempty"`
	Changed  time.Time   `json:"changed"` // of two versions, the later wins
	Requests []Offence   `json:"requests,omitempty"`
}

// Offence is a request that helped to earn a ban.
type Offence struct {
	Time   time.Time   `json:"time"`
	URL    string      `json:"url"`
	Reason reason.Name `json:"reason"`
	Rule   string      `json:"rule,omitempty"`
	Line   int         `json:"line,omitempty"`
}

// Active reports whether the ban is in force. It is false for nil.
func (b *Ban) Active(now time.Time) bool {
	return b != nil && !b.Lifted && (b.Until.IsZero() || now.Before(b.Until))
}

// ranOut reports whether the ban has ended by itself.
func (b *Ban) ranOut(now time.Time) bool { return !b.Lifted && !b.Active(now) }

// IsAllowance reports whether the record lets its range in.
func (b *Ban) IsAllowance() bool { return b.Origin == Allowed }

// Expires is when the record may be forgotten. It is zero for a permanent ban.
func (b *Ban) Expires() time.Time {
	switch {
	case b.Lifted:
		return b.Changed.Add(banMemory)
	case b.Until.IsZero():
		return time.Time{}
	}
	return b.Until.Add(banMemory)
}

// Expired reports whether the record may be forgotten.
func (b *Ban) Expired(now time.Time) bool {
	expires := b.Expires()
	return !expires.IsZero() && !now.Before(expires)
}

// Supersedes reports whether b is a later version than old, which may be nil.
// A tie goes to the unban, then to the longer ban, so that all servers settle on the same answer.
func (b *Ban) Supersedes(old *Ban) bool {
	switch {
	case old == nil:
		return true
	case !b.Changed.Equal(old.Changed):
		return b.Changed.After(old.Changed)
	case b.Lifted != old.Lifted:
		return b.Lifted
	}
	return b.outlasts(old)
}

func (b *Ban) outlasts(other *Ban) bool {
	return other == nil || !other.Until.IsZero() && (b.Until.IsZero() || b.Until.After(other.Until))
}

// valid reports whether the index and every store can hold the ban.
func (b *Ban) valid() bool {
	if b == nil || !b.Prefix.IsValid() || b.Prefix != b.Prefix.Masked() || len(b.Site) > maxText {
		return false
	}
	const lastYear = 9999 // that JSON can write
	for _, t := range []time.Time{b.Since, b.Until, b.Changed} {
		if t.Year() < 0 || t.Year() > lastYear {
			return false
		}
	}
	return b.Origin != "" && len(b.Origin) <= maxName
}

// clipped returns the ban within the bounds on its size. If terse, all that is
// left of its evidence is the start of the last request.
func (b *Ban) clipped(terse bool) *Ban {
	const maxRequests, terseURL = 16, 48
	c := *b
	c.Comment, c.Name, c.Reason = text.Clip(c.Comment, maxText), text.Clip(c.Name, maxText), clipReason(c.Reason)
	keep := maxRequests
	if terse {
		keep = 1
	}
	c.Requests = slices.Clone(c.Requests[max(0, len(c.Requests)-keep):])
	for i := range c.Requests {
		r := &c.Requests[i]
		r.URL, r.Rule, r.Reason = keptURL(r.URL), text.Clip(r.Rule, maxText), clipReason(r.Reason)
		if terse {
			r.URL, r.Rule = text.Clip(r.URL, terseURL), ""
		}
	}
	return &c
}

// clipReason does not copy a name of the usual length, which many bans then share.
func clipReason(name reason.Name) reason.Name {
	return reason.Name(text.Shorten(string(name), maxName))
}

func (b *Ban) evidenceSize() (bytes int) {
	const overhead = 80
	for _, request := range b.Requests {
		bytes += overhead + len(request.URL) + len(request.Rule)
	}
	return bytes
}
