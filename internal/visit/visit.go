// Package visit holds the facts of one request, and what the gate made of them.
package visit

import (
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Visit is one request. The server fills in Request, classify Client and Facts, decide the Verdict, and
// the answer and the charge the rest. Its strings may point into a request or a log's buffer: whoever keeps one must copy it.
type Visit struct {
	Request
	Client
	Facts decide.Facts
	decide.Verdict
	Result
	Response
}

// Request is what arrived, from a live connection or from a log.
type Request struct {
	Time      time.Time
	Host      string     // as sent
	Site      *site.Site // what the gate knows of that host
	Method    string
	Target    string // path and query, as sent; it begins with a slash
	UserAgent string
	Header    http.Header
	// AsSigned is the request as the client sent it, if it bears a signature.
	AsSigned *http.Request
	// Partial is set if Header lacks headers that were sent, as with a combined log.
	Partial bool
	// LoggedSigner, from a log, names the bot whose signature the live gate accepted.
	LoggedSigner string
	// LoggedDisguise, from a log, is the evidence that the live gate had.
	LoggedDisguise Disguise
	// GatesBefore is how many other gates have judged this request.
	GatesBefore uint8

	Peer          netip.Addr // the address that the server takes for the client's; may be missing
	UntrustedAddr bool       // Peer is a proxy's own address, or one that the client could choose
	Proxied       bool       // it came through a trusted proxy
	HTTPS         bool
	TLSVersion    uint16 // of the connection; zero if it is not known
	Handshake     Handshake

	// Pass is that of a genuine pass for this site and address. A log gives it; otherwise the gate finds it.
	Pass pass.ID
}

// Client is who is asking.
type Client struct {
	agent.Identity
	Proof       verify.Proof
	CheckFailed bool // Proof is unknown because a check failed just now
	// ClientsFault is set if it may have made that check fail itself, as others succeed.
	ClientsFault bool
	Signed       bool // a signature, not the User-Agent, gave the name
	// ClaimedName is the site's name for the bot in the User-Agent, where a signature gave another.
	ClaimedName string
	Disguise    Disguise
	// Reader is set for a browser that has a pass, or whose address was served a page and then loaded a part of it.
	Reader bool
	// Caught is set for an address that gave itself away as a bot lately, by a trap, a probe or a limit, and has no pass.
	Caught bool

	// Address is Peer if that is the client's own. Otherwise it is missing, and
	// nothing is looked up, counted or banned by address.
	Address netip.Addr
	Edge    string // the CDN whose edge Peer is
	// Standing is what the ledger holds on Peer. Its bans bind only an Address.
	Standing ledger.Standing
}

// Result is what the verdict led to, and what the owner is told beside it.
type Result struct {
	Exemption  exempt.Exemption
	Passed     bool // a pass was honoured
	ReadRobots bool // it fetched /robots.txt

	Limit      string // which limit it has met, as a sentence
	RetryAfter time.Duration
	ID         ID   // set if Blocked
	Recorded   bool // it is among the first of its series, and so on record

	Ban     *ledger.Ban // the ban that binds the client
	NewBan  *ledger.Ban // the ban that this request earned
	BanShed bool        // it earned a ban, and there was no room for one

	Pages int // the address's pages within the heavy limit's span
	// PagesBefore is set only when a browser first meets a limit of scraping: the pages that led there.
	PagesBefore int
}

// Known reports whether the owner or the catalogue names the bot. A library's name is no bot's.
func (c *Client) Known() bool {
	return c.RobotsName != "" || c.Entry != nil && (c.Entry.Custom || c.Entry.Purpose != agent.Library)
}

// FollowsEntry reports whether RobotsName is one of the groups that the catalogue
// lists for the bot. The catalogue then also gives their order.
func (c *Client) FollowsEntry() bool {
	if c.Entry != nil {
		for _, name := range c.Entry.RobotsNames {
			if strings.EqualFold(name, c.RobotsName) {
				return true
			}
		}
	}
	return false
}

// Identified reports whether somebody answers for the bot.
func (v *Visit) Identified() bool {
	if v.Known() || v.Contact != "" {
		return true
	}
	from := v.Get(From)
	at := strings.IndexByte(from, '@')
	return at > 0 && strings.Contains(from[at:], ".") || strings.Contains(from, "://")
}

// Blank reports whether the User-Agent is missing, or is only a filler such as "-".
func (v *Visit) Blank() bool { return !v.Signed && strings.Trim(v.UserAgent, " \t-\"'") == "" }

// MayBeBrowser reports whether a person may sit behind the request. That can be so
// although the User-Agent reads like a bot's, as when an extension adds a URL to it.
func (v *Visit) MayBeBrowser() bool {
	return v.Kind == agent.Person || v.Entry == nil && v.RobotsName == "" &&
		(strings.HasPrefix(v.UserAgent, "Mozilla/") || v.Has(FetchSite) || v.Navigating())
}

// Impostor reports whether the client has a browser's name, and is a bot by its looks or its conduct.
func (v *Visit) Impostor() bool {
	return v.Kind == agent.Person && (v.Disguise.LacksMetadata() && !v.Passed || v.Reasons.Has(reason.Scraping) || v.Reasons.Has(reason.Probing))
}

// ShownURL is the target without its query's values, for whatever is stored, shown or sent.
func (r *Request) ShownURL() string { return text.ShownURL(r.Target) }
