package report

import (
	"fmt"
	"strings"
)

func (l *layout) episodes() table {
	t := table{ID: episodesID, Title: "Swarms and overloads", Short: "Swarms", Columns: columns("From (UTC)", "Until", "What", "#Addresses", "#Stopped", "#Asked", "#Passed")}
	for _, e := range l.Episodes {
		until := toned(clock(e.End), "time")
		if ongoing(e) {
			until = toned("still on", "alarm")
		}
		what := strings.TrimSuffix(fmt.Sprintf("%s%s of %s", l.on(e.Site), e.Kind, e.Lane), " of ")
		row := t.add(toned(clock(e.Start), "time"), until, toned(what, "prose"),
			count(int64(e.Addresses)), count(int64(e.Stopped)), count(int64(e.Asked)), count(int64(e.Passed)))
		if e.Observed {
			row.Details = details(whatWasDone(e))
		}
	}
	return t
}

func (l *layout) timeCell(seconds float64) cell {
	if l.Cost.Total == 0 {
		return toned("-", "faint")
	}
	return plain(fmt.Sprintf("%s (%s)", duration(seconds), fraction(seconds/l.Cost.Total)))
}

func (l *layout) visitors() table {
	t, c := table{ID: "cost", Title: "Who cost what", Short: "Cost", Columns: columns("Client", "#Requests", "#Site's time")}, l.Cost
	if c.Saved > 0 {
		t.Intro = "The refusals saved the site about " + duration(c.Saved) + ". That is an estimate, from the time that such URLs take. "
	}
	if c.WouldSave > 0 {
		t.Intro += "What the gate would have refused took " + duration(c.WouldSave) + "."
	}
	// A row of zeros would say that no bot posed as a browser, which nobody can know.
	add := func(name string, requests int64, seconds float64) {
		if requests > 0 {
			t.add(plain(name), count(requests), l.timeCell(seconds))
		}
	}
	add("Readers", l.Readers, c.Readers)
	add("Unproven browsers", l.Unproven, c.Unproven)
	add("Bots posing as browsers", l.Disguised.Requests, c.Disguised)
	add("Verified crawlers", l.VerifiedCrawlers, c.VerifiedCrawlers)
	add("Other crawlers", l.UnverifiedCrawlers, c.UnverifiedCrawlers)
	add("Helpers", l.Helpers, c.Helpers)
	return t
}

func (l *layout) shapes() table {
	t := table{
		ID: "shapes", Title: "Which URLs cost most", Short: "URLs", leftOut: leftOutOf(l.Shapes),
		Intro:   "Bots here include unproven browsers. A * stands for any text.",
		Columns: columns("Shape", "#Requests", "#Site's time", "#Bots' time", "#Readers", "#From search"),
	}
	for _, s := range l.Shapes.Rows {
		t.add(code(l.at(s.Site, s.Pattern)), count(s.Requests), l.timeCell(s.Seconds), l.timeCell(s.BotSeconds), count(s.Readers), count(s.FromSearch))
	}
	return t
}

func (l *layout) networks() table {
	t := table{
		ID: "networks", Title: "Which networks the crawl came from", Short: "Networks", leftOut: leftOutOf(l.Networks),
		Intro:   "Bots here are unverified crawlers, and browsers that are no readers.",
		Columns: columns("Network", "Owner", "#Bots served", "#Stopped", "#Bots' time", "#Readers"),
	}
	for _, n := range l.Networks.Rows {
		t.add(code(l.on(n.Site)+n.Number), toned(n.Name, "name"), count(n.Bots), count(n.Refused), l.timeCell(n.BotSeconds), count(n.Readers))
	}
	return t
}
