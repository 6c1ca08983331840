package complain

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"text/template"

	"github.com/dustin/go-humanize/english"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const (
	maxQuoted = 25
	maxSites  = 3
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
	Meanings, Agents       []string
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
		Meanings: distinct(requests, meaning),
		Agents:   distinct(requests, func(r *ledger.Refusal) string { return r.Agent }),
	}
	if slices.ContainsFunc(requests, func(r *ledger.Refusal) bool { return r.From != netip.PrefixFrom(addr, addr.BitLen()) }) {
		l.Source, l.IsRange = clientip.String(clientip.Prefix(addr)), true
	}
	var body strings.Builder
	err := letterTemplate.Execute(&body, l)
	return Note{To: mailbox(to.Email), Subject: "Unwanted requests from " + l.Source + " to " + l.Sites, Body: body.String()}, err
}

// meaning claims no ban where one was only observed.
func meaning(r *ledger.Refusal) string {
	if r.Observed && r.Reason.Reason() == reason.Banned {
		return "This address was listed for a ban."
	}
	return r.Reason.Meaning()
}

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
