package report

import (
	"cmp"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// layout is a report in words that are safe to show, which the text and the HTML share.
type layout struct {
	*Report
	Title, Period string
	Problems      []finding.Finding // the gravest first
	Answers       []answer          // none while there is no traffic
	Remarks       []string
	Tables        []table
	Controls      *Controls // set only for the dashboard
}

func (r *Report) layOut() *layout {
	l := &layout{Report: r, Title: text.Printable(cmp.Or(r.Site, "All sites"))}
	if !r.To.IsZero() {
		l.Period = clock(r.From) + " to " + clock(r.To) + " UTC"
	}
	if l.Problems, l.Remarks = l.problems(), l.remarks(); r.Requests > 0 {
		l.Answers = []answer{l.swarm(), l.bother(), l.todo(), l.botShare()}
	}
	for i, a := range l.Answers {
		l.Answers[i].Sentence, l.Answers[i].Details = text.Printable(a.Sentence), convert(a.Details, text.Printable)
	}
	// An empty table would say that there was nothing, where perhaps nothing could be seen.
	l.Tables = slices.DeleteFunc(l.tables(), func(t table) bool { return len(t.Rows) == 0 && t.Empty == "" })
	return l
}

// either chooses the words for a gate that refuses, or for one that only observes or replays.
func (l *layout) either(did, would string) string {
	if l.Replay || l.WouldRefuse > 0 && l.Refused == 0 {
		return would
	}
	return did
}

// mixed reports whether some sites refuse while others only observe.
func (l *layout) mixed() bool { return !l.Replay && l.WouldRefuse > 0 && l.Refused > 0 }

func (l *layout) ofOneSite() bool { return l.Site != "" || len(l.Sites.Rows)+l.Sites.More < 2 }

func siteLabel(site string) string { return cmp.Or(site, "(other hosts)") }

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
