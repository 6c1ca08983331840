package gate

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/page"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// busyRetry is how soon the page of a pass holder tries an overloaded site again.
const busyRetry = 5 * time.Second

var spareBodies = sync.Pool{New: func() any { return new([]byte) }}

func (g *Gate) refuse(r *request) error {
	refusal := g.refusalOf(r)
	r.Status = refusal.Status
	w := r.writer
	header := w.Header()
	page.ForbidCaching(header)
	// One array backs all the values, where Header.Set would allocate for each.
	values := [...]string{r.Reason.String(), refusal.ID, "text/plain; charset=utf-8", page.Policy, ""}
	header["Gatekeeper-Reason"], header["Gatekeeper-Id"] = values[0:1:1], values[1:2:2]
	if refusal.RetryAfter > 0 || r.Status != http.StatusForbidden {
		header.Set("Retry-After", strconv.Itoa(page.Seconds(refusal.RetryAfter)))
	}
	if err := r.server.Answering(r.Visit); err != nil {
		return err
	}
	html := strings.Contains(r.Get(visit.Accept), "text/html")
	if r.MayContinue {
		html = r.ShowsPage()
	}
	body := spareBodies.Get().(*[]byte)
	defer spareBodies.Put(body)
	if html {
		*body = refusal.AppendHTML((*body)[:0])
		values[2], header["Content-Security-Policy"] = "text/html; charset=utf-8", values[3:4:4]
	} else {
		*body = refusal.AppendText((*body)[:0])
	}
	// Without its length, a page would be sent in chunks.
	values[4] = strconv.Itoa(len(*body))
	header["Content-Type"], header["Content-Length"] = values[2:3:3], values[4:]
	w.WriteHeader(r.Status)
	// A client that has gone needs no error page.
	n, _ := w.Write(*body)
	r.Bytes = int64(n)
	return nil
}

func (g *Gate) refusalOf(r *request) page.Refusal {
	refusal := page.Refusal{
		Status: r.RefusalStatus, Site: r.Site.Name, Reason: r.Reason, Rule: r.Rule, ID: r.ID.String(), Contact: g.Policy.Contact,
		Limit: r.Limit, RetryAfter: r.RetryAfter,
		// It is no use telling a client to give the name that it has given, or to keep off a URL that it may have after a rest.
		MustWait: r.Limit != "" && (r.Facts.Lapsed != 0 || r.Reason == reason.Scraping && r.Facts.Client.Identified || r.Reason == reason.Swarm),
	}
	if r.MayContinue {
		switch refusal.Button = g.button(r); refusal.Button.Trouble {
		case page.Crowded:
			refusal.Status, refusal.RetryAfter = http.StatusTooManyRequests, r.passWait
			refusal.Limit = "The passes at this address have used up the pages that they share (`pages`)."
		case page.Busy:
			refusal.RetryAfter = busyRetry
		default:
		}
	}
	if ban := bindingBan(r.Visit); ban != nil {
		if refusal.BanEnds = ban.Until; ban.Origin != ledger.Manual {
			// A ban that a newer version made may be for a reason unknown here.
			refusal.BannedFor = cmp.Or(ban.Reason.Reason(), reason.Banned)
		}
	}
	if g.offersFeed(r) {
		refusal.FeedURL = g.Policy.FeedURL
	}
	return refusal
}

// offersFeed offers only what would work. But a denied bot is told what there is to ask the owner for.
func (g *Gate) offersFeed(r *request) bool {
	switch feed := g.Policy.FeedOn(r.Site.Name); {
	case r.Reason == reason.Denied:
		return r.Known()
	case r.Reason == reason.Banned && r.Facts.Memory.Ban == decide.BanByHand:
		return false
	case feed != "" && r.Kind != agent.Person:
		allowed, _ := r.ownGroup(r.Site.Robots().File, false).Match(feed)
		return allowed
	}
	return true
}

// bindingBan leaves out a ban that is only observed, or that the owner has set to flag.
func bindingBan(v *visit.Visit) *ledger.Ban {
	if v.Reason == reason.Banned {
		return v.Ban
	}
	if v.NewBan != nil && v.NewBan.Origin == ledger.Automatic {
		return v.NewBan
	}
	return nil
}
