package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/advice"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// answer is one of the four that a report begins with.
type answer struct {
	Question, Value, Sentence string
	Tone                      string // a class of the style sheet
	Details                   []string
	Link                      string // the section that has more
}

func (l *layout) botShare() answer {
	a := answer{Question: "How much is bots?", Value: percent(l.AllBots.Requests, l.Requests), Sentence: l.Headline()}
	if l.Unproven*20 > l.Requests {
		a.Value += " to " + percent(l.AllBots.Requests+l.Unproven, l.Requests)
		unproven := fmt.Sprintf("Unproven browsers (%s) never loaded a page's images or scripts.", percent(l.Unproven, l.Requests))
		if l.looksCrawled() {
			unproven = "Unproven browsers never loaded a page's images or scripts. That looks like a crawl, unless those files do not pass the gate."
		}
		a.Details = append(a.Details, unproven)
	}
	if c := l.Cost; c.Total > 0 {
		a.Details = append(a.Details, fmt.Sprintf("Readers got %s of the site's time.", percent(c.Readers, c.Total)))
	}
	if l.AllBots.Requests > 0 {
		a.Details = append(a.Details, "Bots were sent "+size(l.AllBots.Bytes)+".")
	}
	if unseen := l.Blind.words(); len(unseen) > 0 {
		a.Details = append(a.Details, "Could not be seen, in some or all of this traffic: "+strings.Join(unseen, ", ")+".")
	}
	return a
}

func (l *layout) looksCrawled() bool {
	return l.Unproven > l.Readers && l.Unproven >= advice.EnoughRequests
}

// todo names the one thing that matters most.
func (l *layout) todo() answer {
	a := answer{Question: "What should I do?", Tone: "warn"}
	switch {
	case len(l.Problems) > 0 && l.Problems[0].Code != finding.Lint:
		a.Value, a.Sentence = "Fix the set-up", "Start with the faults above: they keep the gate from working."
	case l.observedSwarm():
		a.Value, a.Sentence = "Enforce", "The gate only watches. To have it act, remove the observe line, or whichever line sets swarm or overloaded to flag."
	case slices.ContainsFunc(l.MaybeWrong.Rows, func(d RefusedClient) bool { return d.Wanted && d.Fix != "" && !d.siteWide() && !l.isLetIn(d) }):
		a.Value, a.Sentence, a.Link = "Check refusals", "Look at the readers and wanted programs that were refused, and let in those that you want.", wantedID
	case len(l.Suggestions) > 0 && len(l.Suggestions[0].Rules) > 0:
		s := l.Suggestions[0]
		a.Value, a.Link = "Edit robots.txt", suggestID
		a.Sentence = fmt.Sprintf("%sClosing %s of URL would have saved %s of the site's %s.", l.on(s.Site), plural(len(s.Rules), "shape"), s.saving(), l.work())
	case len(l.Suggestions) > 0:
		a.Value, a.Sentence, a.Link = "Add a challenge", l.on(l.Suggestions[0].Site)+challengeSentence(l.Suggestions[0].Challenge), suggestID
	case slices.ContainsFunc(l.Episodes, ongoing) && !l.Replay:
		a.Value, a.Sentence, a.Tone = "Nothing", "The defence is working, and ends by itself.", "calm"
	default:
		a.Value, a.Sentence, a.Tone = "Nothing", l.nothingToSuggest(), "calm"
	}
	return a
}

// Headline is the report in two sentences.
func (l *layout) Headline() string {
	if l.Requests == 0 {
		return l.either("No requests were counted.", "The logs hold no requests.")
	}
	share := func(n int64) string { return fmt.Sprintf("%s (%s)", number(n), percent(n, l.Requests)) }
	bots := fmt.Sprintf("Bots made %s of %s", percent(l.AllBots.Requests, l.Requests), plural(l.Requests, "request"))
	if l.looksCrawled() {
		bots += ", and unproven browsers " + percent(l.Unproven, l.Requests)
	}
	refused := "none"
	if l.mixed() {
		refused = fmt.Sprintf("%s, and would have refused %s more", share(l.Refused), number(l.WouldRefuse))
	} else if n := l.Refused + l.WouldRefuse; n > 0 {
		refused = share(n)
	}
	return fmt.Sprintf("%s. The gate %s %s.", bots, l.either("refused", "would have refused"), refused)
}

func (b Blind) words() (unseen []string) {
	for _, spot := range []struct {
		blind bool
		what  string
	}{
		{b.Disguises, "bots posing as browsers"}, {b.Forgeries, "forged names"}, {b.Rules, "breaches of robots.txt"},
		{b.Addresses, "what each address did"}, {b.People, "refusals of people before the upgrade"},
		{b.PlainHTTP && !b.Disguises, "bots posing as browsers over plain HTTP"},
	} {
		if spot.blind {
			unseen = append(unseen, spot.what)
		}
	}
	return unseen
}

func (l *layout) bother() answer {
	a := answer{Question: "Was anyone bothered?", Value: "Yes", Sentence: l.whatWasRefused(), Tone: "alarm"}
	if l.Replay {
		a.Question = "Would anyone be bothered?"
	}
	switch nobody := "person or wanted program " + l.either("was", "would have been") + " refused."; {
	case !l.anyBothered() && l.unsure():
		a.Value, a.Tone, a.Sentence = "None seen", "", "As far as can be told, no "+nobody
	case !l.anyBothered():
		a.Value, a.Tone, a.Sentence = "No", "calm", "No "+nobody
	case l.Replay:
	case l.Refused+l.Continued == 0:
		a.Value = "Would be"
	case l.onlyAsked():
		a.Value, a.Tone = "Only asked", "warn"
	}
	if n := l.Bothered.Unproven.Requests; n > 0 {
		refused := plural(n, "request") + l.either(" refused", " that would have been refused")
		a.Details = append(a.Details, "Unproven browsers had "+refused+". People among them can press Continue.")
	}
	a.Details = append(a.Details, l.whoWasRefused(RefusedClient.label)...)
	return a
}

func (d RefusedClient) siteWide() bool { return tally.SiteWide(d.Reason.Reason()) }

// onlyAsked reports whether all who were bothered were people who had only to press Continue.
func (l *layout) onlyAsked() bool {
	return l.Bothered.Programs.Requests == 0 && l.Bothered.MoreRows == 0 && !slices.ContainsFunc(l.MaybeWrong.Rows, func(d RefusedClient) bool {
		return d.Wanted && d.Requests > d.Continued && !d.siteWide()
	})
}

func (l *layout) anyBothered() bool {
	return l.Bothered.People.Requests+l.Bothered.Programs.Requests+l.Continued > 0 ||
		slices.ContainsFunc(l.MaybeWrong.Rows, func(d RefusedClient) bool { return d.Wanted })
}

// unsure reports whether a refusal of a person could have been missed. A replay
// misses those that the live gate would base on what the log lacks.
func (l *layout) unsure() bool {
	return l.Incomplete || l.Blind.People || l.Replay && (l.Blind.Addresses || l.Blind.Rules || l.Blind.Disguises) ||
		l.Bothered.Unproven.Requests > 0 || slices.ContainsFunc(l.MaybeWrong.Rows, func(d RefusedClient) bool { return d.Kind == agent.Person })
}

func (l *layout) whatWasRefused() string {
	people, programs := l.Bothered.People, l.Bothered.Programs
	var sentences []string
	tell := func(verb string, people, programs int64) {
		var parts []string
		if people > 0 {
			parts = append(parts, plural(people, "request")+" from readers")
		}
		if programs > 0 {
			parts = append(parts, plural(programs, "request")+" from wanted programs")
		}
		if parts != nil {
			sentences = append(sentences, "The gate "+verb+" "+strings.Join(parts, " and ")+".")
		}
	}
	if l.Replay {
		tell("would have refused", people.Requests, programs.Requests)
	} else {
		tell("refused", people.Refused, programs.Refused)
		tell("would have refused", people.WouldRefuse, programs.WouldRefuse)
	}
	if l.Continued > 0 {
		sentences = append(sentences, "Continue was pressed "+plural(l.Continued, "time")+".")
	}
	return cmp.Or(strings.Join(sentences, " "), "Wanted clients were refused before the upgrade.")
}

// whoWasRefused names the first few wanted clients, and then the first few that the gate knows nothing of.
func (l *layout) whoWasRefused(name func(RefusedClient) string) (lines []string) {
	const named = 3
	list := func(title string, belongs func(RefusedClient) bool) {
		var names []string
		seen := map[string]bool{}
		for _, d := range l.MaybeWrong.Rows {
			if belongs(d) && !seen[name(d)] {
				seen[name(d)], names = true, append(names, fmt.Sprintf("%s (%s)", name(d), cmp.Or(string(d.Reason), "unknown")))
			}
		}
		if len(names) > named {
			names = append(names[:named], "and more")
		}
		if names != nil {
			lines = append(lines, title+strings.Join(names, ", ")+".")
		}
	}
	list("Who: ", func(d RefusedClient) bool { return d.Wanted })
	list("Others, in case you know one: ", func(d RefusedClient) bool {
		return !d.Wanted && (d.Kind == agent.Person || d.Purpose == agent.Other || d.Purpose == agent.Library)
	})
	return lines
}

// problems has the first finding of each kind before the others, and lint's last, since the gate works in spite of those.
func (l *layout) problems() []finding.Finding {
	var first, others, mild []finding.Finding
	for _, f := range l.Findings {
		if f.Site != "" && l.Site == "" && !strings.Contains(f.Problem, f.Site) {
			f.Problem = f.Site + ": " + f.Problem
		}
		f.Problem, f.Fix = text.Printable(f.Problem), printableLines(f.Fix)
		switch {
		case f.Code == finding.Lint:
			mild = append(mild, f)
		case slices.ContainsFunc(first, func(other finding.Finding) bool { return other.Code == f.Code }):
			others = append(others, f)
		default:
			first = append(first, f)
		}
	}
	return slices.Concat(first, others, mild)
}

func (l *layout) remarks() (remarks []string) {
	if l.WouldRefuse > 0 && !l.Replay {
		remarks = append(remarks, fmt.Sprintf("Observing: without the observe option, the gate would have refused %s that it served.",
			plural(l.WouldRefuse, "request")))
	}
	if l.Skipped > 0 {
		remarks = append(remarks, fmt.Sprintf("Skipped: %s that could not be read.", plural(l.Skipped, "log line")))
	}
	if l.Replay && l.Requests > 0 && l.Cost.Total == 0 {
		remarks = append(remarks, "The logs have no durations, so the site's time is not known. Log $request_time (nginx) or %D (Apache), and give --log-format.")
	}
	return convert(append(remarks, l.Notes...), text.Printable)
}
