package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	prettytable "github.com/jedib0t/go-pretty/v6/table"
	prettytext "github.com/jedib0t/go-pretty/v6/text"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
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
	out.paragraph("", title+l.Title)
	out.paragraph("", l.Period)
	out.line("")
	out.problems(l.Problems)
	for _, a := range l.Answers {
		out.answer(a)
	}
	if l.Answers == nil {
		out.line(l.Headline())
	}
	for _, remark := range l.Remarks {
		out.paragraph("! ", remark)
	}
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

func (p *textPage) paragraph(prefix, s string) {
	for _, line := range wrapped(prefix, strings.Repeat(" ", len(prefix)), s) {
		p.line(line)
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

func (p *textPage) problems(problems []finding.Finding) {
	const shown = 5
	for _, f := range problems[:min(len(problems), shown)] {
		p.paragraph("! ", f.Problem)
		p.verbatim(indent, f.Fix)
	}
	if len(problems) > shown {
		p.line(fmt.Sprintf("! And %d more: --format json has them all.", len(problems)-shown))
	}
	if len(problems) > 0 {
		p.line("")
	}
}

func (p *textPage) answer(a answer) {
	p.line(a.Question + " " + a.Value)
	p.paragraph(indent, a.Sentence)
	for _, detail := range a.Details {
		p.paragraph(indent, detail)
	}
}

func (p *textPage) traffic(l *layout) {
	p.heading("Traffic")
	// Neighbours are paired until the line fits beside its label.
	const label = 18
	group := 1 + (len(l.Timeline)-1)/(textWidth-label-len(indent))
	var bars [][4]int64
	var peak int64
	for points := range slices.Chunk(l.Timeline, group) {
		var sum [4]int64
		for _, at := range points {
			for i, n := range at.layers() {
				sum[i] += n
			}
		}
		bars, peak = append(bars, sum), max(peak, slices.Max(sum[:]))
	}
	for i, name := range l.LayerNames() {
		p.line(fmt.Sprintf("%s%-*s%s", indent, label, name, sparkline(bars, i, peak)))
	}
	p.paragraph(indent, fmt.Sprintf("Requests per %s from %s UTC; the tallest mark is %s.",
		stepName(l.StepSeconds*int64(group)), clock(l.Timeline[0].Time), number(peak)))
}

func sparkline(bars [][4]int64, layer int, peak int64) string {
	marks := []rune("▁▂▃▄▅▆▇█")
	line := make([]rune, len(bars))
	for i, bar := range bars {
		if line[i] = '·'; bar[layer] > 0 {
			line[i] = marks[min(int(float64(bar[layer])/float64(max(peak, 1))*float64(len(marks))), len(marks)-1)]
		}
	}
	return string(line)
}

func (p *textPage) table(t table) {
	p.heading(t.Title)
	if len(t.Rows) == 0 {
		p.paragraph(indent, t.Empty)
	} else {
		p.paragraph(indent, t.Intro)
		if t.Intro != "" {
			p.line("")
		}
		p.rows(t)
	}
	for _, note := range t.Footnotes() {
		p.paragraph(indent, note)
	}
}

var plainStyle = prettytable.Style{Box: prettytable.BoxStyle{PaddingLeft: indent}, Format: prettytable.FormatOptions{Header: prettytext.FormatUpper}}

// rows gives each row one line, so that a name can be searched for and copied. Prose goes below it.
func (p *textPage) rows(t table) {
	grid, isProse := prettytable.NewWriter(), func(c cell) bool { return c.Tone == "prose" }
	grid.SetStyle(plainStyle)
	var titles prettytable.Row
	var configs []prettytable.ColumnConfig
	for i, c := range t.Columns {
		config := prettytable.ColumnConfig{Number: i + 1, Hidden: isProse(t.Rows[0].Cells[i])}
		if c.Numeric {
			config.Align, config.AlignHeader = prettytext.AlignRight, prettytext.AlignRight
		}
		titles, configs = append(titles, c.Title), append(configs, config)
	}
	grid.AppendHeader(titles)
	grid.SetColumnConfigs(configs)
	for _, row := range t.Rows {
		var cells prettytable.Row
		for _, c := range row.Cells {
			cells = append(cells, c.Text)
		}
		grid.AppendRow(cells)
	}
	lines := strings.Split(grid.Render(), "\n")
	p.line(lines[0])
	for i, row := range t.Rows {
		p.line(lines[i+1])
		for _, c := range row.Cells {
			if isProse(c) {
				p.paragraph(deeper, c.Text)
			}
		}
		for _, detail := range row.Details {
			p.paragraph(deeper, detail)
		}
		p.verbatim(deeper+indent, row.Fix)
		p.paragraph(deeper, row.Caveat)
	}
}
