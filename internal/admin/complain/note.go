package complain

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/dustin/go-humanize/english"
	prettytext "github.com/jedib0t/go-pretty/v6/text"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const (
	maxQuoted  = 25
	maxSites   = 3
	lineLength = 72
)

// ErrNoEvidence means that there is no request to quote.
var ErrNoEvidence = errors.New("no recent request is on record against it")

// Note is an e-mail. Its text is safe for a terminal, and To and Subject are one line each.
type Note struct {
	To      string `json:"to"` // empty if no contact is known
	Subject string `json:"subject"`
	Body    string `json:"body"`
}

// String is the note with its headers.
func (n Note) String() string {
	return strings.TrimSpace("To: "+n.To) + "\nSubject: " + n.Subject + "\n\n" + n.Body
}

// letter is what note.tmpl tells.
type letter struct {
	Sites, Source, Network string
	IsRange                bool // Source is one
	First, Last            string
	Count                  int
	Complaints, Agents     []string
	Quoted                 []*ledger.Refusal
	Ban                    *ledger.Ban // the latest that bound it, if any
}

//go:embed note.tmpl
var letterText string

var letterTemplate = template.Must(template.New("note").Funcs(template.FuncMap{
	"address": clientip.String, "moment": text.Moment, "printable": text.Printable, "url": fullURL,
}).Parse(letterText))

// Draft writes the note from the records that concern the address, or for IPv6 its
// /64, and ignores all others. The owner's comments on bans stay private.
func Draft(addr netip.Addr, to Contact, refusals []*ledger.Refusal, bans []*ledger.Ban) (Note, error) {
	requests, ban := evidence(addr, refusals, bans)
	if len(requests) == 0 {
		return Note{}, fmt.Errorf("%s: %w", addr, ErrNoEvidence)
	}
	l := letter{
		Sites: text.Printable(nameSites(requests)), Source: addr.String(), Network: oneLine(to.Network),
		First: text.Moment(requests[0].Time), Last: text.Moment(requests[len(requests)-1].Time),
		Count: len(requests), Quoted: choose(requests), Ban: ban,
		Complaints: distinct(requests, func(r *ledger.Refusal) string { return complaints[r.Reason.Reason()] }),
		Agents:     distinct(requests, func(r *ledger.Refusal) string { return r.Agent }),
	}
	if slices.ContainsFunc(requests, func(r *ledger.Refusal) bool { return r.From != netip.PrefixFrom(addr, addr.BitLen()) }) {
		l.Source, l.IsRange = clientip.String(clientip.Prefix(addr)), true
	}
	var body strings.Builder
	err := letterTemplate.Execute(&body, l)
	return Note{To: mailbox(to.Email), Subject: "Unwanted requests from " + l.Source + " to " + l.Sites, Body: wrap(body.String())}, err
}

// wrap leaves indented lines as they are, since a URL that is wrapped cannot be searched for.
func wrap(body string) string {
	lines := strings.Split(body, "\n")
	for i, line := range lines {
		if !strings.HasPrefix(line, " ") {
			lines[i] = prettytext.WrapSoft(line, lineLength)
		}
	}
	return padding.ReplaceAllString(strings.Join(lines, "\n"), "")
}

// padding is what WrapSoft fills its lines with.
var padding = regexp.MustCompile(`(?m) +$`)

func nameSites(requests []*ledger.Refusal) string {
	sites := distinct(requests, func(r *ledger.Refusal) string { return r.Site })
	if len(sites) > maxSites {
		sites = append(sites[:maxSites], "more")
	}
	return cmp.Or(english.WordSeries(sites, "and"), "my web server")
}

// fullURL assumes HTTPS, Caddy's default: the records do not hold the scheme.
func fullURL(r *ledger.Refusal) string {
	if r.Site == "" {
		return r.URL
	}
	if addr, err := netip.ParseAddr(r.Site); err == nil && addr.Is6() {
		return "https://[" + r.Site + "]" + r.URL
	}
	return "https://" + r.Site + r.URL
}

// complaints are the reasons as a stranger to this server needs them told.
var complaints = [reason.Count]string{
	reason.Denied:       "It made requests of a kind that the site does not admit.",
	reason.Banned:       "It went on making requests after its address was listed for a ban.",
	reason.Trapped:      "It asked for a path that robots.txt closes, and that no visible link leads to.",
	reason.Probing:      "It asked for files that no site means to serve, such as those that hold passwords.",
	reason.Spoofed:      "It used the name of a crawler whose published addresses or DNS do not include it.",
	reason.Disallowed:   "It asked for URLs that robots.txt disallows.",
	reason.OptedOut:     "It crawled for a use that robots.txt refuses.",
	reason.Unidentified: "It did not say who it is, or who runs it.",
	reason.Anonymous:    "Its User-Agent names a program, but not who runs it.",
	reason.NoRDNS:       "It crawled from an address with no confirmed reverse DNS name.",
	reason.Unread:       "It crawled without having fetched robots.txt in the last 24 hours.",
	reason.TooFast:      "It fetched pages faster than robots.txt allows.",
	reason.Scraping:     "It took pages in bulk, without giving a name and a contact.",
	reason.Disguised:    "It claimed to be a browser, without sending what that browser sends.",
	reason.Swarm:        "It asked for URLs that robots.txt closes to bots.",
	reason.Heavy:        "It fetched more pages than the site's limit.",
}
