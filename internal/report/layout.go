package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const wouldRefuseTitle = "Would refuse"

// layout is a report in words, which the text and the HTML share.
type layout struct {
	*Report
	Title, Period, Headline string
	Remarks                 []string
	Figures                 []figure
	Blocked                 string // what to call a request that was, or would have been, refused
	Tables                  []table
}

type figure struct{ Label, Value, Detail string }

type table struct {
	ID, Title, Short string
	Intro, Empty     string
	Columns          []column
	Rows             []tableRow
	Footnotes        []string
}

func (t *table) add(cells ...cell) *tableRow {
	t.Rows = append(t.Rows, tableRow{Cells: cells})
	return &t.Rows[len(t.Rows)-1]
}

type column struct {
	Title   string
	Numeric bool
}

type tableRow struct {
	Cells       []cell
	Details     []string
	Fix, Caveat string

	// What the dashboard's buttons act on.
	Address string
	Ban     *ledger.Ban
}

type cell struct {
	Text string
	Tone string // a class of the style sheet
	Site string // the site that it names, if the dashboard may link to it

	wouldRefuse int64
}

func plain(s string) cell       { return cell{Text: text.Printable(s)} }
func toned(s, tone string) cell { return cell{Text: text.Printable(s), Tone: tone} }
func code(s string) cell        { return toned(s, "code") }

func count(n int64) cell {
	if n == 0 {
		return toned("0", "faint")
	}
	return plain(number(n))
}

func alarm(n int64) cell {
	if n == 0 {
		return count(0)
	}
	return toned(number(n), "alarm")
}

// columns reads titles; a leading # marks a column of numbers.
func columns(titles ...string) (list []column) {
	for _, title := range titles {
		title, numeric := strings.CutPrefix(title, "#")
		list = append(list, column{title, numeric})
	}
	return list
}

func details(lines ...string) []string {
	for i, line := range lines {
		lines[i] = text.Printable(line)
	}
	return lines
}

func footnotes[T any](list List[T]) (notes []string) {
	if list.More > 0 {
		notes = append(notes, fmt.Sprintf("And %s more.", number(int64(list.More))))
	}
	if list.Approximate && len(list.Rows) > 0 {
		notes = append(notes, "Approximate: there was more than could be kept, so rows may be missing and counts may be low.")
	} else if list.Approximate {
		notes = append(notes, "Approximate: rows may be missing.")
	}
	return notes
}

func (r *Report) layOut() *layout {
	l := &layout{Report: r, Title: text.Printable(cmp.Or(r.Site, "All sites")), Blocked: "Refused"}
	if r.Replay || r.WouldRefuse > 0 && r.Refused == 0 {
		l.Blocked = wouldRefuseTitle
	}
	if r.From.Equal(r.To) && !r.To.IsZero() {
		l.Period = "At " + clock(r.To) + " UTC"
	} else if !r.To.IsZero() {
		l.Period = clock(r.From) + " to " + clock(r.To) + " UTC"
	}
	l.summarize()
	if r.Site == "" && len(r.Sites.Rows) > 1 {
		l.Tables = append(l.Tables, l.sites())
	}
	l.Tables = append(l.Tables, l.reasons(), l.bots(), l.forgeries(), l.hitters(), l.rules(), l.traps(), l.bans(), l.doubts())
	if l.mixed() {
		for i := range l.Tables {
			l.splitBlocked(&l.Tables[i])
		}
	}
	return l
}

// mixed reports whether some sites refuse while others only observe.
func (l *layout) mixed() bool { return !l.Replay && l.WouldRefuse > 0 && l.Refused > 0 }

func (l *layout) summarize() {
	bots, blocked := l.Requests-l.People, l.Refused+l.WouldRefuse
	share := func(n int64) string { return fmt.Sprintf("%s (%s)", number(n), percent(n, l.Requests)) }
	l.Headline = fmt.Sprintf("Bots made %s of %s.", percent(bots, l.Requests), plural(l.Requests, "request", "requests"))
	switch {
	case l.Requests == 0 && l.Replay:
		l.Headline = "The logs hold no requests."
	case l.Requests == 0:
		l.Headline = "No requests were counted."
	case l.mixed():
		l.Headline += fmt.Sprintf(" The gate refused %s, and would have refused %s more.", share(l.Refused), number(l.WouldRefuse))
	case l.Replay && blocked == 0:
		l.Headline += " The gate would have refused none."
	case blocked == 0:
		l.Headline += " The gate refused none."
	case l.Replay || l.WouldRefuse > 0:
		l.Headline += fmt.Sprintf(" The gate would have refused %s.", share(blocked))
	default:
		l.Headline += fmt.Sprintf(" The gate refused %s.", share(blocked))
	}
	if l.WouldRefuse > 0 && !l.Replay {
		l.Remarks = append(l.Remarks, fmt.Sprintf("Observing: without the observe option, the gate would have refused %s that it served.",
			plural(l.WouldRefuse, "request", "requests")))
	}
	if l.Skipped > 0 {
		l.Remarks = append(l.Remarks, fmt.Sprintf("Skipped: %s that could not be read.", plural(l.Skipped, "log line", "log lines")))
	}
	for _, note := range l.Notes {
		l.Remarks = append(l.Remarks, text.Printable(note))
	}
	l.Figures = []figure{
		{"People", number(l.People), percent(l.People, l.Requests) + " of requests"},
		{"Bots", number(bots), percent(bots, l.Requests) + " of requests, " + size(l.BotBytes)},
		{"Flagged", number(l.Flagged - l.WouldRefuse), "noted, and served"},
		{l.Blocked, l.blocked(Counts{Refused: l.Refused, WouldRefuse: l.WouldRefuse}).Text, percent(blocked, l.Requests) + " of requests"},
	}
	if l.mixed() {
		l.Figures[len(l.Figures)-1].Detail = fmt.Sprintf("and %s more would have been", number(l.WouldRefuse))
	}
}

// BotKinds splits the bots' requests.
func (l *layout) BotKinds() string {
	return fmt.Sprintf("Of the bots' requests, %s came from verified crawlers, %s from other crawlers and %s from helpers.",
		number(l.VerifiedCrawlers), number(l.UnverifiedCrawlers), number(l.Helpers))
}

func (l *layout) blocked(c Counts) cell {
	if !l.mixed() {
		return alarm(c.Refused + c.WouldRefuse)
	}
	refused := alarm(c.Refused)
	refused.wouldRefuse = c.WouldRefuse
	return refused
}

// splitBlocked gives what would have been refused a column of its own.
func (l *layout) splitBlocked(t *table) {
	at := slices.Index(t.Columns, column{l.Blocked, true})
	if at < 0 {
		return
	}
	t.Columns = slices.Insert(t.Columns, at+1, column{wouldRefuseTitle, true})
	for i := range t.Rows {
		row := &t.Rows[i]
		row.Cells = slices.Insert(row.Cells, at+1, alarm(row.Cells[at].wouldRefuse))
	}
}
