package gate

import (
	"errors"
	"hash/maphash"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const (
	// maxOffences is how many requests a ban keeps as its evidence.
	maxOffences = 10
	// observedSalt keeps what was only observed from counting later.
	observedSalt = 'o'
)

// banOrigin files the bans of a gate that does not enforce them apart, where no other gate looks.
func (g *Gate) banOrigin() ledger.Origin {
	if g.Policy.Enforces(reason.Banned) {
		return ledger.Automatic
	}
	return ledger.Observed
}

func (g *Gate) readBan(r *request) {
	switch memory := &r.Facts.Memory; {
	case !r.Address.IsValid():
	case r.Standing.Manual != nil:
		memory.Ban = decide.BanByHand
	case r.Standing.Earned == nil || g.Policy.Ban.Off:
	case r.Standing.Earned.Reason == reason.Trapped.Name():
		memory.Ban = decide.BanForTrap
	default:
		memory.Ban = decide.BanForStrikes
	}
}

func (r *request) ban() *ledger.Ban {
	if r.Facts.Memory.Ban == decide.BanByHand {
		return r.Standing.Manual
	}
	return r.Standing.Earned
}

// chargeStrike gives a blocked request the strike that its verdict calls for, and the ban that may follow.
func (g *Gate) chargeStrike(r *request) {
	if !r.Strike {
		return
	}
	key := ledger.BanKey{Prefix: clientip.Prefix(r.Address), Site: r.Site.Name, Origin: g.banOrigin()}
	who := ledger.Who{Scope: r.Site.Scope, Address: r.Address}
	if g.Policy.Ban.Scope == policy.ServerScope {
		key.Site, who.Scope = "", ledger.ScopeOf("")
	}
	last := g.Ledger.LastBan(key)
	if r.Strike = !g.Policy.Ban.Off && g.Policy.Action(reason.Banned) != reason.Off && !last.Active(r.Time); !r.Strike {
		return
	}
	if r.Reason == reason.Trapped {
		g.addBan(r, key, nil)
		return
	}
	if key.Origin == ledger.Observed {
		// Such a request goes on to the next gate.
		who.Scope = scopeOf(r.Visit, who.Scope.With(observedSalt))
	}
	var since time.Time
	if last != nil {
		// Each ban and unban starts a new count, on every server that knows of it.
		since = last.Changed
		who.Scope = who.Scope.With(uint64(since.UnixNano()))
	}
	limit := &g.limits.strikes
	if r.Reason == reason.Probing {
		served, _ := r.url.Served()
		path, _, _ := strings.Cut(served, "?")
		limit, who.Item = &g.limits.probes, maphash.String(urlSeed, path)
	}
	// Once a /48 has reached the limit, each of its /64s is banned at once, until the ledger widens the ban.
	if g.Ledger.Add(limit, &who, 1, r.Time).Reached {
		g.addBan(r, key, g.earlierOffences(key, since, r.Time.Add(-limit.Span)))
	}
}

func (g *Gate) earlierOffences(key ledger.BanKey, lastBan, spanStart time.Time) (offences []ledger.Offence) {
	strikes := g.Ledger.Refusals(func(r *ledger.Refusal) bool {
		return r.Strike && r.From.Overlaps(key.Prefix) && (key.Site == "" || ledger.SameSite(r.Site, key.Site)) &&
			!r.Time.Before(lastBan) && !r.Time.Before(spanStart)
	})
	for _, r := range strikes[max(0, len(strikes)-maxOffences+1):] {
		offences = append(offences, ledger.Offence{Time: r.Time, URL: r.URL, Reason: r.Reason, Rule: r.Rule, Line: r.Line})
	}
	return offences
}

func (g *Gate) addBan(r *request, key ledger.BanKey, earlier []ledger.Offence) {
	this := ledger.Offence{
		Time: r.Time, URL: r.keptURL(), Reason: r.Reason.Name(), Rule: text.Clip(r.Rule.Text, maxKeptText), Line: r.Rule.Line,
	}
	ban := ledger.Ban{
		BanKey: key, Reason: r.Reason.Name(), Name: text.Clip(r.Name, maxKeptText), Person: r.Kind == agent.Person,
		Requests: append(earlier, this),
	}
	var err error
	r.NewBan, err = g.Ledger.AddAutomatic(ban, time.Duration(g.Policy.Ban.For), time.Duration(g.Policy.Ban.Max), r.Time)
	r.BanShed = errors.Is(err, ledger.ErrTooManyBans)
}
