package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// The sections that answers link to.
const (
	wantedID   = "wrong"
	episodesID = "episodes"
	suggestID  = "suggest"
)

func (l *layout) tables() []table {
	sites, refused := l.Sites, l.either("were", "would be")+" refused"
	if l.ofOneSite() {
		sites.Rows = nil
	}
	bans := table{ID: "bans", Title: "Bans", Empty: "No ban is in force."}
	if l.Replay {
		bans.Title, bans.Short, bans.Empty = "Bans that would have been made", "Bans", ""
	} else if l.Incomplete {
		bans.Empty = "This server knows of no ban."
	}
	return []table{
		fill(l, table{ID: wantedID, Title: "Readers and wanted programs that " + refused, Short: "Bothered"}, l.refusedClients(true), (*row).refused),
		fill(l, table{ID: episodesID, Title: "Swarms and overloads", Short: "Swarms"}, List[episode.Episode]{Rows: l.Episodes}, (*row).episode),
		fill(l, table{ID: "sites", Title: "Sites"}, sites, (*row).site),
		fill(l, table{ID: "cost", Title: "Who cost what", Short: "Cost", Intro: l.Cost.savings()}, l.visitors(), (*row).visitor),
		fill(l, table{ID: "shapes", Title: "Which URLs cost most", Short: "URLs",
			Intro: "Bots here include unproven browsers. A * stands for any text."}, l.Shapes, (*row).shape),
		fill(l, table{ID: "networks", Title: "Which networks the crawl came from", Short: "Networks",
			Intro: "Bots here are unverified crawlers, and browsers that are no readers."}, l.Networks, (*row).network),
		fill(l, table{ID: "heavy", Title: "Heavy hitters",
			Intro: "The busiest addresses, verified bots aside. A browser is counted only while it is flagged, refused or very busy."}, l.HeavyHitters, (*row).hitter),
		fill(l, table{ID: "bots", Title: "Which bots came", Short: "Bots",
			Intro: "A name is only a claim until it is verified. Forgers have rows of their own, marked refuted."}, l.Bots, (*row).bot),
		fill(l, table{ID: "reasons", Title: "Reasons",
			Intro: `A request is given one reason. "Also" counts those that met this one and were given another.`}, List[ReasonCounts]{Rows: l.ByReason}, (*row).reason),
		fill(l, table{ID: "rules", Title: "Which robots.txt lines were broken", Short: "Broken lines"}, l.BrokenRules, (*row).rule),
		fill(l, table{ID: "forgeries", Title: "Who forged whose name", Short: "Forgeries"}, l.Forgeries, (*row).forgery),
		fill(l, table{ID: "traps", Title: "Who walked into traps", Short: "Traps"}, l.Traps, (*row).trap),
		fill(l, table{ID: "refused", Title: "Other clients that " + refused, Short: "Others refused",
			Intro: "A partner's script or a feed's subscriber may be among them."}, l.refusedClients(false), (*row).refused),
		fill(l, bans, l.Bans, (*row).ban),
		fill(l, table{ID: "allowed", Title: "Addresses that are let in", Short: "Let in"}, l.Allowances, (*row).ban),
	}
}

func (l *layout) refusedClients(wanted bool) List[RefusedClient] {
	list := l.MaybeWrong
	list.Rows = slices.DeleteFunc(slices.Clone(list.Rows), func(d RefusedClient) bool { return d.Wanted != wanted })
	if list.More -= l.Bothered.MoreRows; wanted {
		list.More = l.Bothered.MoreRows
	}
	return list
}

func (r *row) refused(d RefusedClient) {
	r.text("Client", d.claim(), "").text("What it is", d.what(), "").text("Reason", cmp.Or(string(d.Reason), "unknown"), "code").blocked(d.Counts)
	example := r.l.at(d.Site, cmp.Or(strings.Join(d.URLs, "  "), d.URL))
	if d.Address != "" {
		example += " from " + d.Address
	}
	if d.Several {
		example += " and other addresses"
	}
	if d.Continued > 0 {
		example += "; pressed Continue " + plural(d.Continued, "time")
	}
	r.detail("Such as ", example)
	r.Fix, r.Caveat = printableLines(d.Fix), text.Printable(d.Caveat)
	if !d.Truncated && !d.Several && d.Fix != "" {
		r.ToLetIn, r.OnSite, r.IsLetIn = d.Address, d.Site, r.l.isLetIn(d)
	}
}

func (l *layout) isLetIn(d RefusedClient) bool {
	prefix, err := clientip.ParseRange(d.Address)
	return err == nil && slices.ContainsFunc(l.Allowances.Rows, func(a ledger.Ban) bool {
		return a.Prefix.Contains(prefix.Addr()) && (a.Site == "" || ledger.SameSite(a.Site, d.Site))
	})
}

func (d RefusedClient) what() string {
	switch {
	case d.Kind == agent.Person && d.Wanted:
		return "browser"
	case d.Kind == agent.Person:
		return "browser, or a bot"
	case d.Proof == verify.Verified:
		return fmt.Sprintf("verified %s %s", d.Purpose, d.Kind)
	case d.Kind == agent.Crawler && (d.Purpose == agent.Other || d.Purpose == agent.Library):
		return "program"
	}
	return fmt.Sprintf("%s %s", d.Purpose, d.Kind)
}

func (r *row) episode(e episode.Episode) {
	until, tone := clock(e.End), "time"
	if ongoing(e) {
		until, tone = "still on", "alarm"
	}
	what := strings.TrimSuffix(fmt.Sprintf("%s%s of %s", r.l.on(e.Site), e.Kind, e.Lane), " of ")
	r.text("From (UTC)", clock(e.Start), "time").text("Until", until, tone).text("What", what, "prose")
	r.count("Addresses", int64(e.Addresses)).count("Stopped", int64(e.Stopped)).count("Asked", int64(e.Asked)).count("Passed", int64(e.Passed))
	if e.Observed {
		r.detail("", whatWasDone(e))
	}
}

func (r *row) site(s SiteTraffic) {
	r.text("Site", siteLabel(s.Site), "").count("Requests", s.Requests).figure("Bots", percent(s.Bots+s.Disguised, s.Requests), "")
	r.blocked(s.Counts).figure("Bothered", number(s.Bothered), "alarm")
	r.ToSite = s.Site
}

type visitor struct {
	name     string
	requests int64
	seconds  float64
}

// visitors has no row of zeros, which would say that no bot posed as a browser. Nobody can know that.
func (l *layout) visitors() List[visitor] {
	return List[visitor]{Rows: slices.DeleteFunc([]visitor{
		{"Readers", l.Readers, l.Cost.Readers},
		{"Unproven browsers", l.Unproven, l.Cost.Unproven},
		{"Bots posing as browsers", l.Disguised.Requests, l.Cost.Disguised},
		{"Verified crawlers", l.VerifiedCrawlers, l.Cost.VerifiedCrawlers},
		{"Other crawlers", l.UnverifiedCrawlers, l.Cost.UnverifiedCrawlers},
		{"Helpers", l.Helpers, l.Cost.Helpers},
	}, func(v visitor) bool { return v.requests <= 0 })}
}

func (r *row) visitor(v visitor) {
	r.text("Client", v.name, "").count("Requests", v.requests).siteTime("Site's time", v.seconds)
}

func (c Cost) savings() (sentences string) {
	if c.Saved > 0 {
		sentences = "The refusals saved the site about " + duration(c.Saved) + ". That is an estimate, from the time that such URLs take. "
	}
	if c.WouldSave > 0 {
		sentences += "What the gate would have refused took " + duration(c.WouldSave) + "."
	}
	return sentences
}

func (r *row) shape(s Shape) {
	r.text("Shape", r.l.at(s.Site, s.Pattern), "code").count("Requests", s.Requests).siteTime("Site's time", s.Seconds)
	r.siteTime("Bots' time", s.BotSeconds).count("Readers", s.Readers).count("From search", s.FromSearch)
}

func (r *row) network(n Network) {
	r.text("Network", r.l.on(n.Site)+n.Number, "code").text("Owner", n.Name, "name").count("Bots served", n.Bots)
	r.count("Stopped", n.Refused).siteTime("Bots' time", n.BotSeconds).count("Readers", n.Readers)
}

func (r *row) hitter(h Hitter) {
	client, bytes := h.Client, size(h.Bytes)
	if h.Disguised > 0 {
		client = "posing as " + client
	} else if h.Person {
		bytes = "-"
	}
	if r.detail("Reverse DNS: ", h.ReverseDNS); len(h.Names) > 1 {
		client = "several names"
		r.detail("As ", namesOf(h))
	}
	r.text("Address", h.Address, "code").text("Client", client, "name").count("Requests", h.Requests).figure("Bytes", bytes, "")
	r.count("Peak pages", h.PeakPages).blocked(h.Counts).detail("Such as ", strings.Join(h.URLs, "  "))
	if !h.Truncated {
		r.ToBan = h.Address
	}
}

func namesOf(h Hitter) string {
	rest := h.Requests
	for _, name := range h.Names {
		rest -= name.Requests
	}
	if rest > 0 {
		h.Names = append(slices.Clip(h.Names), Share{"other names", rest})
	}
	return shares(List[Share]{Rows: h.Names})
}

var proofTones = map[verify.Proof]string{verify.Verified: "badge good", verify.Refuted: "badge bad", verify.Unknown: "badge", verify.None: "faint"}

func (r *row) bot(b Bot) {
	r.text("Name", b.label(), "").text("Purpose", b.Purpose.String(), "").text("Proof", b.Proof.String(), proofTones[b.Proof])
	r.count("Requests", b.Requests).figure("Bytes", size(b.Bytes), "").blocked(b.Counts).count("Read robots.txt", b.RobotsReads)
}

func (r *row) reason(c ReasonCounts) {
	r.text("Reason", string(c.Reason), "code").blocked(c.Counts).count("Flagged", c.Flagged-c.WouldRefuse).count("Also", c.Also)
	r.text("Meaning", c.Reason.Meaning(), "prose")
}

func (r *row) rule(b BrokenRule) {
	r.text("Rule", b.Rule, "code").figure("Line", strconv.Itoa(b.Line), "").count("Requests", b.Requests).blocked(b.Counts)
	r.detail("By ", shares(b.By)).detail("Such as ", r.l.at(b.Site, b.URL))
}

func (r *row) forgery(f Forgery) {
	r.text("Name", f.Name, "").count("Requests", f.Requests).blocked(f.Counts).text("Forged by", shares(f.By), "prose")
}

func (r *row) trap(v TrapVisit) {
	r.text("Address", cmp.Or(v.Address, "unknown"), "code").text("Client", v.claim(), "").text("Trap", r.l.at(v.Site, v.URL), "prose")
	r.count("Requests", v.Requests).text("Last (UTC)", clock(v.Last), "time")
}

func (r *row) ban(ban ledger.Ban) {
	until := "no end"
	if !ban.Until.IsZero() {
		until = clock(ban.Until)
	}
	r.text("Address", clientip.String(ban.Prefix), "code").text("Site", admin.Where(&ban), "").text("Why", banCause(&ban), "prose").text("Until (UTC)", until, "time")
	if r.ToLift, r.OfServer = &ban, r.l.Site != "" && ban.Site == ""; r.OfServer {
		r.detail("", admin.HowToEnd(&ban))
	}
}

func banCause(ban *ledger.Ban) string {
	if ban.IsAllowance() {
		return strings.TrimSuffix("let in: "+ban.Comment, ": ")
	}
	if ban.Origin == ledger.Manual {
		return strings.TrimSuffix("by hand: "+ban.Comment, ": ")
	}
	cause := string(ban.Reason)
	if ban.Name != "" {
		cause += ", as " + ban.Name
	}
	if ban.Count > 1 {
		cause += fmt.Sprintf(", ban number %d", ban.Count)
	}
	if ban.Origin == ledger.Observed {
		return "would be banned: " + cause
	}
	return cause
}
