package report

import (
	"fmt"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

type table struct {
	ID, Title, Short string
	Intro            string
	Empty            string  // if there is none, a table without rows is left out
	Page             *layout // that it is on
	List[*row]
}

// fill gives a table one row for each of the list's.
func fill[T any](l *layout, t table, list List[T], write func(*row, T)) table {
	t.Page = l
	t.List = convertList(list, func(item T) *row {
		r := &row{l: l}
		write(r, item)
		return r
	})
	return t
}

// Acts reports whether any row has a button.
func (t table) Acts() bool {
	return slices.ContainsFunc(t.Rows, func(r *row) bool { return r.ToBan != "" || r.ToLetIn != "" || r.ToLift != nil })
}

// Footnotes tells what the table does not show.
func (t table) Footnotes() (notes []string) {
	if t.More > 0 {
		notes = append(notes, fmt.Sprintf("And %s more.", number(t.More)))
	}
	if t.Approximate {
		notes = append(notes, "Approximate: there was more than could be kept, so rows may be missing and counts may be low.")
	}
	return notes
}

// row is written cell by cell. Every row of a table has the same columns.
type row struct {
	l           *layout
	Cells       []cell
	Details     []string
	Fix, Caveat string

	// What the dashboard's links and buttons act on.
	ToSite          string
	ToBan           string
	ToLetIn, OnSite string
	IsLetIn         bool
	ToLift          *ledger.Ban
	OfServer        bool // ToLift binds every site, and the report is of one
}

type cell struct {
	Column, Text string
	Tone         string // a class of the style sheet
	Numeric      bool
}

func (r *row) text(column, s, tone string) *row {
	r.Cells = append(r.Cells, cell{column, text.Printable(s), tone, false})
	return r
}

func (r *row) figure(column, s, tone string) *row {
	if s == "0" || s == "-" {
		tone = "faint"
	}
	r.Cells = append(r.Cells, cell{column, s, tone, true})
	return r
}

func (r *row) count(column string, n int64) *row { return r.figure(column, number(n), "") }

// blocked gives what would have been refused a column of its own, where the report has both.
func (r *row) blocked(c Counts) *row {
	if r.l.mixed() {
		return r.figure("Refused", number(c.Refused), "alarm").figure("Would refuse", number(c.WouldRefuse), "alarm")
	}
	return r.figure(r.l.either("Refused", "Would refuse"), number(c.Refused+c.WouldRefuse), "alarm")
}

// siteTime leaves its column out where no request's time is known.
func (r *row) siteTime(column string, seconds float64) *row {
	if total := r.l.Cost.Total; total > 0 {
		r.figure(column, fmt.Sprintf("%s (%s)", duration(seconds), percent(seconds, total)), "")
	}
	return r
}

// detail adds a line below the row, unless there is nothing to say after the lead.
func (r *row) detail(lead, s string) *row {
	if s != "" {
		r.Details = append(r.Details, text.Printable(lead+s))
	}
	return r
}
