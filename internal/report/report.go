// Package report shows a tally as text, JSON or one HTML page, and sends it on a schedule.
package report

import (
	"encoding/json"
	"io"
	"net/netip"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Report is the traffic of one site or of all. It survives a trip through JSON.
// Its strings are as clients sent them: the writers make them safe to show.
type Report struct {
	Site   string    `json:"site,omitempty"` // empty: all sites
	From   time.Time `json:"from,omitzero"`
	To     time.Time `json:"to,omitzero"`
	Replay bool      `json:"replay,omitempty"` // nothing was really refused
	Notes  []string  `json:"notes,omitempty"`
	// Incomplete is set if the totals may be low. A note says why.
	Incomplete bool `json:"incomplete,omitempty"`
	// Findings is what keeps the gate from working, as doctor tells it.
	Findings []finding.Finding `json:"findings,omitempty"`
	Blind    Blind             `json:"blind,omitzero"`

	Counts
	Served    int64 `json:"served"`
	Continued int64 `json:"continued"`
	Skipped   int   `json:"skipped"` // log lines that could not be read

	// Reasons adds up to Flagged and Refused. ByReason has the detail.
	Reasons  map[string]int64 `json:"reasons"`
	ByReason []ReasonCounts   `json:"by_reason"`

	// Requests by the client's name. People is all that bear a browser's, and BotBytes leaves those out.
	People             int64 `json:"people"`
	Helpers            int64 `json:"helpers"`
	VerifiedCrawlers   int64 `json:"verified_crawlers"`
	UnverifiedCrawlers int64 `json:"unverified_crawlers"`
	BotBytes           int64 `json:"bot_bytes"`

	// Readers, Unproven and Disguised add up to People. A reader was seen to load a part of a page, or passed
	// the continue page. The disguised were bots, by their looks or their conduct.
	Readers   int64    `json:"readers"`
	Unproven  int64    `json:"unproven"`
	Disguised Traffic  `json:"disguised"`
	AllBots   Traffic  `json:"all_bots"` // named or disguised
	Bothered  Bothered `json:"bothered"`

	Episodes []episode.Episode `json:"episodes"` // the latest first

	Cost        Cost         `json:"site_seconds"`
	Suggestions []Suggestion `json:"suggestions"`
	// TooLittle is set if no site has had the traffic that a suggestion takes.
	TooLittle bool `json:"too_little_traffic,omitempty"`

	StepSeconds int64   `json:"step_seconds"`
	Timeline    []Point `json:"timeline"`

	Sites        List[SiteTraffic]   `json:"sites"`
	Shapes       List[Shape]         `json:"shapes"`
	Networks     List[Network]       `json:"networks"`
	Bots         List[Bot]           `json:"bots"`
	Forgeries    List[Forgery]       `json:"forgeries"`
	HeavyHitters List[Hitter]        `json:"heavy_hitters"`
	BrokenRules  List[BrokenRule]    `json:"broken_rules"`
	Traps        List[TrapVisit]     `json:"traps"`
	Bans         List[ledger.Ban]    `json:"bans"`
	Allowances   List[ledger.Ban]    `json:"allowed"`
	MaybeWrong   List[RefusedClient] `json:"maybe_wrong"`
}

// Blind is what could not be seen, in all of the traffic or in a part.
type Blind struct {
	Disguises bool `json:"disguises,omitempty"`  // requests lacked their headers
	Forgeries bool `json:"forgeries,omitempty"`  // names were not checked
	Rules     bool `json:"rules,omitempty"`      // a site had no robots.txt
	Addresses bool `json:"addresses,omitempty"`  // clients' own addresses were not known
	People    bool `json:"people,omitempty"`     // an earlier release did not count the people that it refused
	PlainHTTP bool `json:"plain_http,omitempty"` // most browsers came without HTTPS, and so without fetch metadata
}

// Traffic is some requests, and the bytes that they were sent.
type Traffic struct {
	Requests int64 `json:"requests"`
	Bytes    int64 `json:"bytes"`
}

// Bothered is the requests that were refused, or would have been, of those whom a site wants.
type Bothered struct {
	People   Counts `json:"people"`   // readers
	Unproven Counts `json:"unproven"` // not known to be wanted
	Programs Counts `json:"programs"` // helpers, exempt programs and search engines
	// MoreRows is their part in the rows that Report.MaybeWrong leaves out.
	MoreRows int `json:"more_rows,omitempty"`
}

// Counts is some requests, and what became of those that were not simply served.
type Counts struct {
	Requests    int64 `json:"requests"`
	Flagged     int64 `json:"flagged"`
	Refused     int64 `json:"refused"`
	WouldRefuse int64 `json:"would_refuse"` // the part of Flagged that only observe let through
}

// ReasonCounts is the requests that were given one reason.
type ReasonCounts struct {
	Reason reason.Name `json:"reason"`
	Counts
	Also int64 `json:"also"` // requests that it applied to, and that were given another reason
}

// Point is one step of the timeline. Its first three counts do not overlap.
type Point struct {
	Time        time.Time `json:"time"`
	People      int64     `json:"people"`
	BotsServed  int64     `json:"bots_served"`
	BotsBlocked int64     `json:"bots_blocked"` // refused, or would have been
	// Parts of People.
	DisguisedServed  int64 `json:"disguised_served,omitempty"`
	DisguisedBlocked int64 `json:"disguised_blocked,omitempty"`
	UnprovenServed   int64 `json:"unproven_served,omitempty"`
	UnprovenBlocked  int64 `json:"unproven_blocked,omitempty"`
}

// layers splits a point into readers, the unproven and the bots that were served, and all who were not.
func (p Point) layers() [4]int64 {
	return [...]int64{
		p.People - p.DisguisedServed - p.DisguisedBlocked - p.UnprovenServed - p.UnprovenBlocked,
		p.UnprovenServed, p.BotsServed + p.DisguisedServed, p.BotsBlocked + p.DisguisedBlocked + p.UnprovenBlocked,
	}
}

// SiteTraffic is one site's totals.
type SiteTraffic struct {
	Site string `json:"site"` // empty: the hosts that there was no room to tell apart
	Counts
	Bots      int64 `json:"bots"`
	Disguised int64 `json:"disguised"` // not in Bots
	Bothered  int64 `json:"bothered"`
}

// Client is who made a row's requests.
type Client struct {
	Kind      agent.Kind    `json:"kind"`
	Name      string        `json:"name,omitempty"`
	Purpose   agent.Purpose `json:"purpose,omitempty"`
	Proof     verify.Proof  `json:"proof"`
	Browser   string        `json:"browser,omitempty"`
	UserAgent string        `json:"user_agent,omitempty"` // a browser's
}

// Bot is the requests under one name, with one result of its proof.
type Bot struct {
	Client
	Counts
	Bytes       int64     `json:"bytes"`
	RobotsReads int64     `json:"robots_reads"`
	Last        time.Time `json:"last"`
}

// Forgery is the refuted claims to one name.
type Forgery struct {
	Name string `json:"name"`
	Counts
	By List[Share] `json:"by"` // addresses
}

// Share is one party's part in a row.
type Share struct {
	Who      string `json:"who"`
	Requests int64  `json:"requests"`
}

// Hitter is a busy address that is not a verified bot's.
type Hitter struct {
	Address   string `json:"address"`
	Truncated bool   `json:"truncated,omitempty"`
	Person    bool   `json:"person,omitempty"`
	Client    string `json:"client"` // a browser, or one of the names that it used
	Counts
	Bytes     int64 `json:"bytes"`
	PeakPages int64 `json:"peak_pages"` // within the span of the heavy limit

	Disguised  int64    `json:"disguised,omitempty"` // a part of Requests
	Names      []Share  `json:"names,omitempty"`     // the first few that it used
	URLs       []string `json:"urls,omitempty"`      // the first few that it asked for
	ReverseDNS string   `json:"reverse_dns,omitempty"`

	whole netip.Addr // one to look up, if any was kept
}

// BrokenRule is a line of a robots.txt, and who went against it.
type BrokenRule struct {
	Site string `json:"site"`
	Line int    `json:"line"`
	Rule string `json:"rule"`
	URL  string `json:"url"` // an example
	Counts
	By List[Share] `json:"by"` // names
}

// TrapVisit is one client's requests for traps.
type TrapVisit struct {
	Site    string `json:"site"`
	Address string `json:"address,omitempty"`
	Client
	URL string `json:"url"` // an example
	Counts
	Last time.Time `json:"last"`
}

// RefusedClient is a client that may have been refused wrongly.
type RefusedClient struct {
	Site string `json:"site"`
	Client
	Reason  reason.Name `json:"reason,omitempty"`
	Address string      `json:"address,omitempty"` // an example
	URL     string      `json:"url"`               // an example
	Counts
	Continued int64    `json:"continued"`
	Wanted    bool     `json:"wanted"` // it counts in Bothered
	Truncated bool     `json:"truncated,omitempty"`
	Several   bool     `json:"several,omitempty"` // Address is one of several
	URLs      []string `json:"urls,omitempty"`
	// Fix would let the client in, if it were added to the site's gatekeeper block. A crowd of browsers has none.
	Fix    string `json:"fix"`
	Caveat string `json:"caveat,omitempty"`
}

// WriteJSON writes the report for programs.
func (r *Report) WriteJSON(w io.Writer) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, text.PrintableJSON(string(data))+"\n")
	return err
}
