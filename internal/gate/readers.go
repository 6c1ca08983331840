package gate

import (
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const (
	// A reader is an address that was served a page, and then loaded a part of it. It stays one for readerMemory after it was last seen.
	readerMemory = 24 * time.Hour
	caughtMemory = 24 * time.Hour
	// callsToStore is the count of a reader's different calls from which it is stored. Anybody may poll fewer, but its app would break if it were forgotten.
	callsToStore = ledger.RecentPages + 1
)

func (g *Gate) isReader(r *request) bool {
	switch {
	case r.CallsItselfBot:
		return false
	case r.Pass != 0 || r.address.LastRead.Within(readerMemory, r.Time):
		return true
	case !r.ownPart || !r.Address.IsValid():
		return false
	case r.address.LastPage.Within(readerMemory, r.Time) || g.Ledger.Marked(ledger.Reader, r.Site.Scope.Address(r.Address), r.Time):
		return true
	}
	// The page may be another host's, as when an app calls its API.
	host := r.PageHost()
	if host == "" || host == r.Site.Name {
		return false
	}
	there := g.Ledger.Client(&ledger.Who{Scope: g.limits.apart(ledger.ScopeOf(ledger.SiteOf(host))), Address: r.Address})
	return there.LastPage.Within(readerMemory, r.Time) || there.LastRead.Within(readerMemory, r.Time)
}

// readerBefore reports whether the address was a reader before something began.
func (r *request) readerBefore(began time.Time) bool {
	return r.Reader && r.address.LastRead.Within(readerMemory, r.Time) && r.address.ReaderSince < ledger.SecondOf(began)
}

// paused reports whether a reader has taken time over its last page. With the site's styles in its cache, it may show no other sign.
func (r *request) paused() bool {
	return r.Reader && !r.address.LastPage.Within(30*time.Second, r.Time)
}

func (r *request) justHadPage() bool {
	return r.address.LastPage.Within(time.Hour, r.Time) && r.address.Recent(r.who.Item)
}

// exemptDownloadLink is for Firefox, which follows <a download> exactly as it follows any link, and shows nothing if
// that is refused. So a reader's clicks in it are taken for downloads, until a few have turned out to be pages.
func (g *Gate) exemptDownloadLink(r *request) {
	const pages = 3
	f := &r.Facts
	swarm := f.Memory.Browsers != decide.Calm
	if !swarm && f.Memory.Reached == 0 && f.Memory.Ban == decide.NoBan || !r.Reader || r.Browser.Engine != agent.Gecko ||
		!r.FollowsOwnLink() || g.Ledger.Usage(&g.limits.exemptPages, &r.who, &r.address, r.Time).Count >= pages {
		return
	}
	if swarm {
		// A few pages for each address are all that a swarm wants, so the URL must be a file's.
		g.findExemption(r, false)
		if g.readLimits(r, g.limits.budgets); !f.Claims.Has(decide.Download) {
			return
		}
	}
	f.Claims, f.Request.MayBeDownload, r.Exemption = f.Claims|decide.Download, true, exempt.Download
}

// showsReader reports whether one of this site's own pages caused the request.
func showsReader(v *visit.Visit) bool {
	switch v.Get(visit.FetchSite) {
	case "same-origin", "same-site":
		return true
	case "":
		// A browser from before fetch metadata has only its Referer to show.
		return v.Kind == agent.Person && !sendsMetadata(v) && v.Disguise == visit.NoDisguise &&
			strings.HasPrefix(v.UserAgent, "Mozilla/") && v.Has(visit.Referer) && v.PageHost() == v.Site.Name
	}
	// Chrome says that nobody asked for what it prefetches by a page's speculation rules.
	return v.Prefetch() && v.PageHost() == v.Site.Name
}

// remember updates the marks of the address and its pass, once the response is known.
func (g *Gate) remember(r *request, got outcome) {
	f, now := &r.Facts, ledger.SecondOf(r.Time)
	// A scraper that keeps on must not find its refused URLs free, as a reloaded page is.
	note := !f.Claims.Has(decide.Reader) && !f.Request.Recent &&
		(got.page || f.Request.Page && (got.refusedFor == reason.Scraping || got.refusedFor == reason.TooFast))
	item := r.who.Item
	if got.refusedFor == reason.TooFast && r.met[reason.TooFast] != nil {
		// It only pushes an older one out, or a retry would pass for polling.
		item = ^item
	}
	if note && f.Claims.Has(decide.Pass) {
		who, _ := r.remembered(true)
		g.Ledger.UpdateClient(&who, func(c *ledger.Client) { c.Note(item) })
	}
	// Under observe and in a log, a page that would have been refused is there all the same, and its parts will follow.
	shown := f.Client.MayBeBrowser && f.Request.Page && !r.lacksMetadata &&
		(got.viewed || r.Blocked && r.Reason == reason.Swarm && !g.asks() && r.GotHTML())
	caught := r.Kind == agent.Person && r.Blocked && (r.Reason == reason.Scraping || r.Strike)
	read := r.Reader && !r.address.LastRead.Within(time.Minute, r.Time)
	if !r.Address.IsValid() || !note && !shown && !caught && !read {
		return
	}
	var takeBack ledger.Client
	g.Ledger.UpdateClient(&r.who, func(c *ledger.Client) {
		if note {
			c.Note(item)
		}
		if caught {
			c.Caught = now
		}
		if r.Reader {
			if !c.LastRead.Within(readerMemory, r.Time) {
				c.ReaderSince = now
			}
			takeBack, c.LastRead, c.InLane = *c, now, 0
		}
		if shown {
			r.lane.noteIn(c, r.Time)
			c.LastPage = now
		}
	})
	g.takeBack(r, &takeBack)
}

// storeReader keeps a busy app's reader known through a restart, and to the other servers.
func (g *Gate) storeReader(r *request, calls int) {
	if calls >= callsToStore {
		g.Ledger.Mark(ledger.Reader, r.Site.Scope.Address(r.Address), r.Time.Add(readerMemory).Truncate(time.Hour))
	}
}
