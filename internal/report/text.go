package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	prettytext "github.com/jedib0t/go-pretty/v6/text"
)

const (
	textWidth = 100
	indent    = "  "
	deeper    = indent + "    "
)

// WriteText writes the report for a terminal of 100 columns.
func (r *Report) WriteText(w io.Writer) error {
	l, out := r.layOut(), &textPage{}
	title := "Gatekeeper report: "
	if r.Replay {
		title = "Gatekeeper replay: "
	}
	out.paragraphs("", title+l.Title, l.Period)
	out.line("")
	out.problems(l)
	for _, a := range l.Answers {
		out.line(a.Question + " " + a.Value)
		out.paragraphs(indent, a.Sentence)
		out.paragraphs(indent, a.Details...)
	}
	if l.Answers == nil {
		out.line(l.Headline())
	}
	out.paragraphs("! ", l.Remarks...)
	if len(r.Suggestions) > 0 {
		out.heading("Suggested lines")
		out.line(strings.Join(r.SuggestedLines(), "\n"))
	}
	if len(r.Timeline) > 0 {
		out.traffic(l)
	}
	for _, t := range l.Tables {
		out.table(t)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

type textPage struct{ strings.Builder }

func (p *textPage) line(s string) { p.WriteString(strings.TrimRight(s, " ") + "\n") }

func (p *textPage) heading(title string) {
	p.line("\n" + title + "\n" + strings.Repeat("-", len(title)))
}

func (p *textPage) paragraphs(prefix string, paragraphs ...string) {
	for _, s := range paragraphs {
		for _, line := range wrapped(prefix, strings.Repeat(" ", len(prefix)), s) {
			p.line(line)
		}
	}
}

// wrapped breaks s into lines, and puts one prefix before the first and another before the rest.
func wrapped(first, rest, s string) (lines []string) {
	for line := range strings.Lines(prettytext.WrapSoft(s, textWidth-len(first))) {
		lines, first = append(lines, first+strings.TrimRight(line, " \n")), rest
	}
	return lines
}

// verbatim is for what is to be pasted, and so is never wrapped.
func (p *textPage) verbatim(prefix, s string) {
	for line := range strings.Lines(s) {
		p.line(prefix + strings.TrimSuffix(line, "\n"))
	}
}

func (p *textPage) problems(l *layout) {
	const shown = 5
	for _, f := range l.Problems[:min(len(l.Problems), shown)] {
		p.paragraphs("! ", f.Problem)
		p.verbatim(indent, f.Fix)
	}
	if len(l.Problems) > shown {
		p.line(fmt.Sprintf("! And %d more: --format json has them all.", len(l.Problems)-shown))
	}
	if len(l.Problems) > 0 {
		p.line("")
	}
}

func (p *textPage) traffic(l *layout) {
	p.heading("Traffic")
	// Neighbours are paired until the line fits beside its label.
	const label = 18
	group := 1 + (len(l.Timeline)-1)/(textWidth-label-len(indent))
	bars, peak := make([][4]int64, 1+(len(l.Timeline)-1)/group), int64(0)
	for i, at := range l.Timeline {
		for layer, n := range at.layers() {
			bars[i/group][layer] += n
			peak = max(peak, bars[i/group][layer])
		}
	}
	for layer, name := range l.LayerNames() {
		marks := convert(bars, func(bar [4]int64) rune { return mark(bar[layer], peak) })
		p.line(fmt.Sprintf("%s%-*s%s", indent, label, name, string(marks)))
	}
	p.paragraphs(indent, fmt.Sprintf("Requests per %s from %s UTC; the tallest mark is %s.",
		seconds(l.StepSeconds*int64(group)), clock(l.Timeline[0].Time), number(peak)))
}

func mark(n, peak int64) rune {
	if n <= 0 {
		return '·'
	}
	marks := []rune("▁▂▃▄▅▆▇█")
	return marks[min(int(float64(n)/float64(peak)*float64(len(marks))), len(marks)-1)]
}

func (p *textPage) table(t table) {
	p.heading(t.Title)
	if t.Intro != "" {
		p.paragraphs(indent, t.Intro)
		p.line("")
	}
	if len(t.Rows) == 0 {
		p.paragraphs(indent, t.Empty)
	} else {
		p.rows(t)
	}
	p.paragraphs(indent, t.Footnotes()...)
}

// rows gives each row one line, so that a name can be searched for and copied. Prose goes below it.
func (p *textPage) rows(t table) {
	lines := make([]string, 1+len(t.Rows))
	for i, c := range t.Rows[0].Cells {
		if c.Tone == "prose" {
			continue
		}
		cells := slices.Insert(convert(t.Rows, func(r *row) string { return r.Cells[i].Text }), 0, strings.ToUpper(c.Column))
		width, align := prettytext.LongestLineLen(strings.Join(cells, "\n")), prettytext.AlignLeft
		if c.Numeric {
			align = prettytext.AlignRight
		}
		for n, s := range cells {
			lines[n] += indent + align.Apply(s, width)
		}
	}
	p.line(lines[0])
	for n, row := range t.Rows {
		p.line(lines[n+1])
		if i := slices.IndexFunc(row.Cells, func(c cell) bool { return c.Tone == "prose" }); i >= 0 {
			p.paragraphs(deeper, row.Cells[i].Text)
		}
		p.paragraphs(deeper, row.Details...)
		p.verbatim(deeper+indent, row.Fix)
		p.paragraphs(deeper, row.Caveat)
	}
}
