// Package policy is one directive's options: as the owner wrote them, and with the defaults applied.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

// Options are the options that bear on the decision. The zero value is the default gate.
type Options struct {
	// Turns every block into a flag. The bans that would have been made are
	// shown, and bind nothing, now or later.
	Observe bool `json:"observe,omitempty"`

	// Undoes an observe from the defaults.
	Enforce bool `json:"enforce,omitempty"`

	// Sets every reason to block.
	Strict bool `json:"strict,omitempty"`

	// Sets single reasons to block, flag or off. It overrides strict.
	On map[reason.Reason]reason.Action `json:"on,omitempty"`

	// The purposes whose bots are helpers, which only a robots.txt group that names
	// them binds. Default: feed, preview, monitor, webhook and tool. An empty list means none.
	Exempt []agent.Purpose `json:"exempt,omitzero"`

	// When an address is banned, and for how long.
	Ban *BanOptions `json:"ban,omitempty"`

	// Paths that ban whoever asks for them; * stands for any text. A path that
	// robots.txt does not disallow for * is ignored.
	Traps []string `json:"traps,omitempty"`

	// Paths that only somebody who looks for secrets asks for, besides the built-in ones; * stands for any text.
	Probes []string `json:"probes,omitempty"`

	// Adds a group to robots.txt that closes the site to the catalogue's bots of these purposes.
	OptOut []agent.Purpose `json:"opt_out,omitempty"`

	// How many HTML pages a client may take without giving a name and a contact.
	Scraping Scraping `json:"scraping,omitzero"`

	// How many pages an unverified address may fetch. Past it a crawler is refused, and others
	// are flagged unless heavy is set to block. Default: 600/10m.
	Heavy Limit `json:"heavy,omitzero"`

	// How many requests browsers and unverified helpers may make, all together, for
	// paths that * disallows, before they must press a button; or "always"; or "off", which
	// switches off every defence against swarms. Default: the gate finds out by asking a few.
	Swarm SwarmLimit `json:"swarm,omitzero"`

	// An e-mail address or URL, which refusals give as the way to reach the owner.
	Contact string `json:"contact,omitempty"`

	// A feed or API, which refusals offer instead of the pages.
	FeedURL string `json:"feed_url,omitempty"`
}

// BanOptions say when an address is banned, and for how long.
type BanOptions struct {
	// Makes no automatic bans, and honours none. The owner's bans still bind.
	Off bool `json:"off,omitempty"`

	// The strikes that earn a ban. Default: 10/10m.
	After Limit `json:"after,omitzero"`

	// The length of a first ban, which doubles with each repeat. Default: 1h.
	For Duration `json:"for,omitempty"`

	// The longest ban. Default: 7d.
	Max Duration `json:"max,omitempty"`

	// What a ban binds: the "site" that it was earned on (the default), or the whole "server".
	Scope Scope `json:"scope,omitempty"`
}

// Scraping holds the limits of the reason scraping.
type Scraping struct {
	// The pages that an address may take. Default: 2000/24h.
	Pages Limit `json:"pages,omitzero"`

	// The pages that it may take with no sign of a reader between them. Default: 200.
	Run Count `json:"run,omitempty"`

	// How many pages of such a run may be disallowed ones. Default: 30.
	DisallowedRun Count `json:"disallowed_run,omitempty"`
}

// Policy is Options, checked and with the defaults applied.
type Policy struct {
	Options
	Decision  decide.Policy
	Anonymize bool // people's addresses are truncated in what is recorded
	HasAllow  bool // an allow option may ask who the client is

	traps, probes        *rules.Group
	feedHost, feedTarget string
}

// The spans of heavy and of scraping's pages, unless the owner says otherwise.
const (
	DefaultHeavySpan = 10 * time.Minute
	DefaultPagesSpan = 24 * time.Hour
)

// SetAction adds one `on` line.
func (o *Options) SetAction(reasonName, actionName string) error {
	why, whyErr := Parse[reason.Reason](reasonName)
	action, err := Parse[reason.Action](actionName)
	if err := errors.Join(whyErr, err); err != nil {
		return err
	}
	if _, repeat := o.On[why]; repeat {
		return fmt.Errorf("on %s is given twice; accepted: one `on` for each reason", why)
	}
	if o.On == nil {
		o.On = map[reason.Reason]reason.Action{}
	}
	o.On[why] = action
	return nil
}

// Check says what is wrong with the options.
func (o *Options) Check() error {
	_, unnamed := o.On[reason.None]
	switch ban := o.Ban.resolve(); {
	case o.Observe && o.Enforce:
		return errors.New("observe and enforce contradict each other; accepted: one of them")
	case unnamed:
		return errors.New("on: a reason's name is empty")
	case slices.Contains(o.Exempt, agent.NoPurpose) || slices.Contains(o.OptOut, agent.NoPurpose):
		return errors.New("a purpose in exempt or opt_out is empty")
	case slices.Contains(o.OptOut, agent.Search):
		return errors.New("opt_out search would take the site out of every search engine; if you mean that, write it in robots.txt")
	case o.Contact != "" && !isContact(o.Contact):
		return fmt.Errorf("bad contact %q; accepted: an e-mail address, a path, or an http://, https://, mailto: or tel: URL", o.Contact)
	case o.FeedURL != "" && !isLink(o.FeedURL):
		return fmt.Errorf("bad feed_url %q; accepted: a path, or an http:// or https:// URL", o.FeedURL)
	case ban.For > ban.Max:
		return fmt.Errorf("ban: for (%s) is longer than max (%s)", ban.For, ban.Max)
	}
	return cmp.Or(checkPaths("trap", o.Traps, "/trap/*"), checkPaths("probe", o.Probes, "/old-admin/*"))
}

// New checks options and applies the defaults.
func New(o Options) (*Policy, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	o.Ban, o.Heavy = o.Ban.resolve(), cmp.Or(o.Heavy, Limit{600, DefaultHeavySpan})
	o.Scraping = o.Scraping.over(Scraping{Limit{2000, DefaultPagesSpan}, 200, 30})
	d := decide.Policy{Observe: o.Observe}
	for why := range reason.Every.All() {
		if d.Actions[why] = why.Default(); o.Strict {
			d.Actions[why] = reason.Block
		}
	}
	for why, action := range o.On {
		d.Actions[why], d.Explicit = action, d.Explicit.With(why)
	}
	if o.Swarm.Off {
		d.Actions[reason.Swarm] = reason.Off
	}
	d.HeavyForAll = d.Actions[reason.Heavy] == reason.Block && (o.Strict || d.Explicit.Has(reason.Heavy))
	p := &Policy{Options: o, Decision: d, traps: compilePaths(o.Traps), probes: compilePaths(o.Probes)}
	if feed, err := url.Parse(o.FeedURL); err == nil && o.FeedURL != "" {
		if p.feedTarget = feed.RequestURI(); feed.Host != "" {
			p.feedHost = site.Canonical(feed.Host)
		}
	}
	return p, nil
}

// resolve applies the defaults to o, which may be nil. A length that is set moves the other's default out of its way.
func (o *BanOptions) resolve() *BanOptions {
	ban := *cmp.Or(o, new(BanOptions))
	ban.After = cmp.Or(ban.After, Limit{10, 10 * time.Minute})
	ban.Max = cmp.Or(ban.Max, max(Duration(7*24*time.Hour), ban.For))
	ban.For = cmp.Or(ban.For, min(Duration(time.Hour), ban.Max))
	return &ban
}

// Action is what a reason is set to, before observe.
func (p *Policy) Action(why reason.Reason) reason.Action { return p.Decision.Actions[why] }

// Enforces reports whether the reason really refuses.
func (p *Policy) Enforces(why reason.Reason) bool {
	return !p.Observe && p.Action(why) == reason.Block
}

// Helps reports whether a bot with this purpose is a helper. A nil policy is the default one.
func (p *Policy) Helps(purpose agent.Purpose) bool {
	if p == nil || p.Exempt == nil {
		return purpose.Helps()
	}
	return slices.Contains(p.Exempt, purpose)
}

// Scope is what an automatic ban binds.
type Scope string

// The scopes.
const (
	SiteScope   Scope = "site"
	ServerScope Scope = "server"
)

// UnmarshalText reads a scope's name.
func (s *Scope) UnmarshalText(name []byte) error {
	if *s = Scope(name); *s != SiteScope && *s != ServerScope {
		return fmt.Errorf("unknown scope %q; accepted: site, server", name)
	}
	return nil
}
