package complain

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	prettytext "github.com/jedib0t/go-pretty/v6/text"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const (
	maxQuoted  = 25
	maxAgents  = 5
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

// Draft writes the note from the records that concern the address, or for IPv6 its
// /64, and ignores all others. The owner's comments on bans stay private.
func Draft(addr netip.Addr, to Contact, refusals []*ledger.Refusal, bans []*ledger.Ban) (Note, error) {
	addr = addr.Unmap().WithZone("")
	requests, imposed := evidence(addr, refusals, bans)
	if len(requests) == 0 {
		return Note{}, fmt.Errorf("%s: %w", addr, ErrNoEvidence)
	}
	l := letter{requests: requests, source: addr.String(), sites: nameSites(requests)}
	if slices.ContainsFunc(requests, func(r request) bool { return r.from != netip.PrefixFrom(addr, addr.BitLen()) }) {
		l.source, l.several = clientip.String(clientip.Prefix(addr)), true
	}
	l.opening(oneLine(to.Network, maxName))
	l.offences()
	l.agents()
	l.quotes()
	l.closing(imposed)
	return Note{
		To:      mailbox(to.Email),
		Subject: text.Printable(fmt.Sprintf("Unwanted requests from %s to %s", l.source, l.sites)),
		Body:    strings.TrimSuffix(l.body.String(), "\n"),
	}, nil
}

func nameSites(requests []request) string {
	sites := distinct(requests, func(r request) string { return r.site })
	switch {
	case len(sites) == 0:
		return "my web server"
	case len(sites) > maxSites:
		return strings.Join(sites[:maxSites], ", ") + " and more"
	}
	return english.WordSeries(sites, "and")
}

type letter struct {
	requests      []request
	source, sites string
	several       bool // source is a range
	body          strings.Builder
}

// line writes text as it is, since a URL that is wrapped cannot be searched for.
func (l *letter) line(format string, args ...any) {
	l.body.WriteString(text.Printable(fmt.Sprintf(format, args...)) + "\n")
}

func (l *letter) wrapped(first, indent, words string) {
	for line := range strings.Lines(prettytext.WrapSoft(text.Printable(words), lineLength-len(first))) {
		l.line("%s%s", first, strings.TrimRight(line, " \n"))
		first = indent
	}
}

func (l *letter) paragraph(format string, args ...any) {
	l.wrapped("", "", fmt.Sprintf(format, args...))
	l.line("")
}

func (l *letter) opening(network string) {
	l.paragraph("Hello,")
	if network != "" {
		network = " (" + network + ")"
	}
	first, last := text.Moment(l.requests[0].Time), text.Moment(l.requests[len(l.requests)-1].Time)
	when := fmt.Sprintf("Between %s and %s", first, last)
	if first == last {
		when = "At " + first
	}
	// Repeats are not all recorded, so the count is only a floor.
	what := fmt.Sprintf("at least %d requests that broke", len(l.requests))
	if len(l.requests) == 1 {
		what = "a request that broke"
	}
	l.paragraph("I look after %s. %s, a client at %s, in your network%s, made %s my rules for automated clients:",
		l.sites, when, l.source, network, what)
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

func (l *letter) offences() {
	for _, complaint := range distinct(l.requests, func(r request) string { return complaints[r.Reason.Reason()] }) {
		l.wrapped("  - ", "    ", complaint)
	}
	l.line("")
}

func (l *letter) agents() {
	agents := distinct(l.requests, func(r request) string { return r.agent })
	if len(agents) == 0 {
		return
	}
	l.paragraph("It sent as its User-Agent:")
	for _, agent := range agents[:min(len(agents), maxAgents)] {
		l.line("  %s", agent)
	}
	if len(agents) > maxAgents {
		l.line("  and %d more", len(agents)-maxAgents)
	}
	l.line("")
}

func (l *letter) quotes() {
	quoted := choose(l.requests, maxQuoted)
	if len(quoted) < len(l.requests) {
		l.paragraph("Here are %d of the requests:", len(quoted))
	} else {
		l.paragraph("This is what my server recorded:")
	}
	for _, r := range quoted {
		fields := []string{text.Moment(r.Time)}
		if l.several {
			fields = append(fields, clientip.String(r.from))
		}
		l.line("  %s  %s", strings.Join(fields, "  "), strings.TrimSpace(r.method+" "+r.fullURL()))
		outcome := fmt.Sprintf("refused with %d", r.Reason.Reason().Status())
		if r.observed {
			outcome = "noted, not refused"
		}
		rule := ""
		if r.Line > 0 {
			rule = fmt.Sprintf("; robots.txt line %d: %s", r.Line, r.Rule)
		}
		l.line("      %s (%s)%s", outcome, r.Reason, rule)
	}
	l.line("")
}

// fullURL assumes HTTPS, Caddy's default: the records do not hold the scheme.
func (r request) fullURL() string {
	if r.site == "" {
		return r.URL
	}
	if addr, err := netip.ParseAddr(r.site); err == nil && addr.Is6() {
		return "https://[" + r.site + "]" + r.URL
	}
	return "https://" + r.site + r.URL
}

func (l *letter) closing(imposed []*ledger.Ban) {
	if len(imposed) > 0 {
		latest := slices.MaxFunc(imposed, func(a, b *ledger.Ban) int { return a.Since.Compare(b.Since) })
		until := ""
		if !latest.Until.IsZero() {
			until = ", until " + text.Moment(latest.Until)
		}
		l.paragraph("My server banned %s on %s%s.", clientip.String(latest.Prefix), text.Moment(latest.Since), until)
	}
	l.paragraph("Could you please pass this on to whoever runs the client, and ask them to say who they are " +
		"in its User-Agent and to follow robots.txt? It may be a simple mistake on their side. " +
		"I will gladly send more details if that helps.")
	l.paragraph("Thank you for your time.")
}
