package agent

import "github.com/caddygatekeeper/caddy-gatekeeper/internal/text"

// Kind says who is asking, and so which robots.txt groups bind them.
type Kind uint8

// The kinds of client.
const (
	Person  Kind = iota // a browser; bound by no group
	Helper              // acts on someone's direct request; bound only by a group that names it
	Crawler             // all other automation
)

var kindNames = []string{"person", "helper", "crawler"}

func (k Kind) String() string { return kindNames[k] }

// MarshalText implements [encoding.TextMarshaler].
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *Kind) UnmarshalText(name []byte) error { return text.ParseName(k, "kind", name, kindNames...) }

// Purpose says what a bot is for.
type Purpose uint8

// The purposes. Feed to Tool are those of helpers, the rest those of crawlers.
const (
	NoPurpose Purpose = iota // a person's
	Feed
	Preview
	Monitor
	Webhook
	Tool
	Search
	AITraining
	AISearch
	AIUser
	SEO
	Ads
	Archive
	Scanner
	Library
	Other
)

var purposeNames = []string{
	"", "feed", "preview", "monitor", "webhook", "tool", "search", "ai-training",
	"ai-search", "ai-user", "seo", "ads", "archive", "scanner", "library", "other",
}

// Helps reports whether a bot with this purpose is a helper by default.
func (p Purpose) Helps() bool { return Feed <= p && p <= Tool }

// Kind returns the kind that a bot with this purpose is by default.
func (p Purpose) Kind() Kind {
	if p.Helps() {
		return Helper
	}
	return Crawler
}

func (p Purpose) String() string { return purposeNames[p] }

// MarshalText implements [encoding.TextMarshaler].
func (p Purpose) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. Empty text is NoPurpose,
// so that a person's record survives a round trip.
func (p *Purpose) UnmarshalText(name []byte) error {
	return text.ParseName(p, "purpose", name, purposeNames...)
}
