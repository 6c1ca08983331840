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
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func siteLabel(site string) string { return cmp.Or(site, "(other hosts)") }

func (l *layout) ofOneSite() bool { return l.Site != "" || len(l.Sites.Rows)+l.Sites.More < 2 }

// at puts the site before a URL, where the report is of several.
func (l *layout) at(site, url string) string {
	if l.ofOneSite() {
		return url
	}
	return siteLabel(site) + url
}

// on begins a sentence in the same way.
func (l *layout) on(site string) string {
	if l.ofOneSite() {
		return ""
	}
	return siteLabel(site) + ": "
}

func shares(by List[Share]) string {
	var parts []string
	for _, share := range by.Rows {
		parts = append(parts, fmt.Sprintf("%s (%s)", share.Who, number(share.Requests)))
	}
	if by.More > 0 {
		parts = append(parts, fmt.Sprintf("and %s more", number(int64(by.More))))
	}
	return strings.Join(parts, ", ")
}

func (l *layout) sites() table {
	if l.ofOneSite() {
		return table{}
	}
	t := table{ID: "sites", Title: "Sites", Columns: columns("Site", "#Requests", "#Bots", "#"+l.Blocked, "#Bothered"), leftOut: leftOutOf(l.Sites)}
	for _, s := range l.Sites.Rows {
		name := plain(siteLabel(s.Site))
		name.Site = s.Site
		t.add(name, count(s.Requests), plain(percent(s.Bots+s.Disguised, s.Requests)), l.blocked(s.Counts), alarm(s.Bothered))
	}
	return t
}

func (l *layout) reasons() table {
	t := table{
		ID: "reasons", Title: "Reasons",
		Intro:   "A request is given one reason. \"Also\" counts those that met this one and were given another.",
		Columns: columns("Reason", "#"+l.Blocked, "#Flagged", "#Also", "Meaning"),
	}
	for _, r := range l.ByReason {
		t.add(code(string(r.Reason)), l.blocked(r.Counts), count(r.Flagged-r.WouldRefuse), count(r.Also), toned(r.Reason.Meaning(), "prose"))
	}
	return t
}

func (l *layout) bots() table {
	t := table{
		ID: "bots", Title: "Which bots came", Short: "Bots", leftOut: leftOutOf(l.Bots),
		Intro:   "A name is only a claim until it is verified. Forgers have rows of their own, marked refuted.",
		Columns: columns("Name", "Purpose", "Proof", "#Requests", "#Bytes", "#"+l.Blocked, "Read robots.txt"),
	}
	tones := map[verify.Proof]string{verify.Verified: "badge good", verify.Refuted: "badge bad", verify.Unknown: "badge", verify.None: "faint"}
	for _, b := range l.Bots.Rows {
		read := toned("no", "faint")
		if b.RobotsReads > 0 {
			read = plain("yes")
		}
		t.add(plain(b.label()), plain(b.Purpose.String()), toned(b.Proof.String(), tones[b.Proof]),
			count(b.Requests), plain(size(b.Bytes)), l.blocked(b.Counts), read)
	}
	return t
}

func (l *layout) forgeries() table {
	t := table{
		ID: "forgeries", Title: "Who forged whose name", Short: "Forgeries",
		Columns: columns("Name", "#Requests", "#"+l.Blocked, "Forged by"), leftOut: leftOutOf(l.Forgeries),
	}
	for _, f := range l.Forgeries.Rows {
		t.add(plain(f.Name), count(f.Requests), l.blocked(f.Counts), toned(shares(f.By), "prose"))
	}
	return t
}

func (l *layout) hitters() table {
	t := table{
		ID: "heavy", Title: "Heavy hitters", leftOut: leftOutOf(l.HeavyHitters),
		Intro:   "The busiest addresses, verified bots aside. A browser is counted only while it is flagged, refused or very busy.",
		Columns: columns("Address", "Client", "#Requests", "#Bytes", "#Peak pages", "#"+l.Blocked),
	}
	for _, h := range l.HeavyHitters.Rows {
		client, bytes := h.Client, plain(size(h.Bytes))
		if h.Disguised > 0 {
			client = "posing as " + client
		} else if h.Person {
			bytes = toned("-", "faint")
		}
		var lines []string
		if h.ReverseDNS != "" {
			lines = append(lines, "Reverse DNS: "+h.ReverseDNS)
		}
		if len(h.Names) > 1 {
			client, lines = "several names", append(lines, "As "+namesOf(h))
		}
		row := t.add(code(h.Address), toned(client, "name"), count(h.Requests), bytes, count(h.PeakPages), l.blocked(h.Counts))
		if len(h.URLs) > 0 {
			lines = append(lines, "Such as "+strings.Join(h.URLs, "  "))
		}
		if row.Details = details(lines...); !h.Truncated {
			row.ToBan = h.Address
		}
	}
	return t
}

func namesOf(h Hitter) string {
	rest := h.Requests
	for _, name := range h.Names {
		rest -= name.Requests
	}
	names := h.Names
	if rest > 0 {
		names = append(slices.Clip(names), Share{"other names", rest})
	}
	return shares(List[Share]{Rows: names})
}

func (l *layout) rules() table {
	t := table{
		ID: "rules", Title: "Which robots.txt lines were broken", Short: "Broken lines",
		Columns: columns("Rule", "#Line", "#Requests", "#"+l.Blocked), leftOut: leftOutOf(l.BrokenRules),
	}
	for _, r := range l.BrokenRules.Rows {
		row := t.add(code(r.Rule), plain(strconv.Itoa(r.Line)), count(r.Requests), l.blocked(r.Counts))
		row.Details = details("By "+shares(r.By), "Such as "+l.at(r.Site, r.URL))
	}
	return t
}

func (l *layout) traps() table {
	t := table{
		ID: "traps", Title: "Who walked into traps", Short: "Traps",
		Columns: columns("Address", "Client", "Trap", "#Requests", "Last (UTC)"), leftOut: leftOutOf(l.Traps),
	}
	for _, v := range l.Traps.Rows {
		t.add(code(cmp.Or(v.Address, "unknown")), plain(v.claim()), toned(l.at(v.Site, v.URL), "prose"), count(v.Requests), toned(clock(v.Last), "time"))
	}
	return t
}

func (l *layout) bans() table {
	t := l.banTable(l.Bans)
	t.ID, t.Title, t.Empty = "bans", "Bans", "No ban is in force."
	if l.Incomplete {
		t.Empty = "This server knows of no ban."
	}
	if l.Replay {
		t.Title, t.Short, t.Empty = "Bans that would have been made", "Bans", ""
	}
	return t
}

func (l *layout) allowances() table {
	t := l.banTable(l.Allowances)
	t.ID, t.Title, t.Short = "allowed", "Addresses that are let in", "Let in"
	return t
}

func (l *layout) banTable(list List[*ledger.Ban]) table {
	t := table{Columns: columns("Address", "Site", "Why", "Until (UTC)"), leftOut: leftOutOf(list), Paged: true}
	for _, ban := range list.Rows {
		if ban == nil {
			continue
		}
		until := "no end"
		if !ban.Until.IsZero() {
			until = clock(ban.Until)
		}
		row := t.add(code(clientip.String(ban.Prefix)), plain(admin.Where(ban)), toned(banCause(ban), "prose"), toned(until, "time"))
		if row.ToLift, row.OfServer = ban, l.Site != "" && ban.Site == ""; row.OfServer {
			row.Details = details(admin.HowToEnd(ban))
		}
	}
	return t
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

func (l *layout) wanted() table {
	t := l.refused(true)
	t.ID, t.Short, t.Title = wantedID, "Bothered", "Readers and wanted programs that "+l.either("were", "would be")+" refused"
	return t
}

func (l *layout) unwanted() table {
	t := l.refused(false)
	t.ID, t.Short, t.Title = "refused", "Others refused", "Other clients that "+l.either("were", "would be")+" refused"
	t.Intro = "A partner's script or a feed's subscriber may be among them."
	return t
}

func (l *layout) refused(wanted bool) table {
	t := table{Columns: columns("Client", "What it is", "Reason", "#"+l.Blocked), leftOut: leftOut{Approximate: l.MaybeWrong.Approximate}}
	if t.More = l.MaybeWrong.More - l.Bothered.MoreRows; wanted {
		t.More = l.Bothered.MoreRows
	}
	for _, d := range l.MaybeWrong.Rows {
		if d.Wanted != wanted {
			continue
		}
		blocked := l.blocked(d.Counts)
		if d.Requests == 0 {
			blocked = toned("-", "faint")
		}
		row := t.add(plain(d.claim()), plain(d.what()), code(cmp.Or(string(d.Reason), "unknown")), blocked)
		row.Details, row.Fix, row.Caveat = details(l.example(d)), printableLines(d.Fix), text.Printable(d.Caveat)
		if !d.Truncated && !d.Several && d.Fix != "" {
			row.ToLetIn, row.OnSite, row.IsLetIn = d.Address, d.Site, l.isLetIn(d)
		}
	}
	return t
}

func (l *layout) isLetIn(d RefusedClient) bool {
	prefix, err := clientip.ParseRange(d.Address)
	return err == nil && slices.ContainsFunc(l.Allowances.Rows, func(a *ledger.Ban) bool {
		return a != nil && a.Prefix.Contains(prefix.Addr()) && (a.Site == "" || ledger.SameSite(a.Site, d.Site))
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

func (l *layout) example(d RefusedClient) string {
	example := "Such as " + l.at(d.Site, d.URL)
	for _, url := range d.URLs[min(1, len(d.URLs)):] {
		example += "  " + url
	}
	if d.Address != "" {
		example += " from " + d.Address
	}
	if d.Several {
		example += " and other addresses"
	}
	if d.Continued > 0 {
		example += "; pressed Continue " + plural(d.Continued, "time")
	}
	return example
}
