package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const wouldRefuseTitle = "Would refuse"

// The sections that answers link to.
const (
	wantedID   = "wrong"
	episodesID = "episodes"
	suggestID  = "suggest"
)

// layout is a report in words, which the text and the HTML share.
type layout struct {
	*Report
	Title, Period string
	Problems      []finding.Finding // the gravest first
	Answers       []answer          // none while there is no traffic
	Remarks       []string
	Blocked       string // what to call a request that was, or would have been, refused
	Tables        []table
}

type table struct {
	ID, Title, Short string
	Intro            string
	Empty            string // if there is none, a table without rows is left out
	Paged            bool   // its other rows are on further pages
	Columns          []column
	Rows             []tableRow
	leftOut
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
	ToBan           string
	ToLetIn, OnSite string
	IsLetIn         bool
	ToLift          *ledger.Ban
	OfServer        bool // ToLift binds every site, and the report is of one
}

// Acts reports whether any row has a button.
func (t table) Acts() bool {
	return slices.ContainsFunc(t.Rows, func(r tableRow) bool { return r.ToBan != "" || r.ToLetIn != "" || r.ToLift != nil })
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

// leftOut is what a table does not show.
type leftOut struct {
	More        int
	Approximate bool
}

func leftOutOf[T any](list List[T]) leftOut { return leftOut{list.More, list.Approximate} }

// Footnotes says so.
func (o leftOut) Footnotes() (notes []string) {
	if o.More > 0 {
		notes = append(notes, fmt.Sprintf("And %s more.", number(int64(o.More))))
	}
	if o.Approximate {
		notes = append(notes, "Approximate: there was more than could be kept, so rows may be missing and counts may be low.")
	}
	return notes
}

func (r *Report) layOut() *layout {
	l := &layout{Report: r, Title: text.Printable(cmp.Or(r.Site, "All sites"))}
	l.Blocked = l.either("Refused", wouldRefuseTitle)
	if r.From.Equal(r.To) && !r.To.IsZero() {
		l.Period = "At " + clock(r.To) + " UTC"
	} else if !r.To.IsZero() {
		l.Period = clock(r.From) + " to " + clock(r.To) + " UTC"
	}
	if l.Problems, l.Remarks = l.problems(), l.remarks(); r.Requests > 0 {
		l.Answers = []answer{l.swarm(), l.bother(), l.todo(), l.botShare()}
	}
	// An empty table would say that there was nothing, where perhaps nothing could be seen.
	l.Tables = slices.DeleteFunc([]table{
		l.wanted(), l.episodes(), l.sites(), l.visitors(), l.shapes(), l.networks(), l.hitters(), l.bots(), l.reasons(),
		l.rules(), l.forgeries(), l.traps(), l.unwanted(), l.bans(), l.allowances(),
	}, func(t table) bool { return len(t.Rows) == 0 && t.Empty == "" })
	if l.mixed() {
		for i := range l.Tables {
			l.splitBlocked(&l.Tables[i])
		}
	}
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
