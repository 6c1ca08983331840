package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

func ongoing(e episode.Episode) bool { return e.End.IsZero() }

// whatCame leaves out the site, whose name a client may have chosen.
func whatCame(e episode.Episode) string {
	when := "since " + clock(e.Start) + " UTC"
	if !ongoing(e) {
		when = fmt.Sprintf("for %s from %s UTC", text.Duration(max(e.End.Sub(e.Start).Round(time.Minute), time.Minute)), clock(e.Start))
	}
	if e.Kind == episode.Overload {
		return fmt.Sprintf("The site was slow under load %s.", when)
	}
	who := "Many addresses" // until the first count
	if e.Addresses > 0 {
		who = "About " + plural(e.Addresses, "address")
	}
	return fmt.Sprintf("%s came %s: %s.", who, when, e.Lane)
}

func whatWasDone(e episode.Episode) string {
	stopped := plural(e.Stopped, "request")
	switch {
	case e.Observed && e.Stopped == 0:
		return "The gate only watches, and has stopped nothing."
	case e.Observed && e.Kind == episode.Swarm && strings.Contains(e.Lane, "browser"):
		return "The gate would have stopped up to " + stopped + ". Nobody was asked, so it may have been a crowd of people."
	case e.Observed:
		return "The gate would have stopped up to " + stopped + "."
	case e.Stopped == 0 && ongoing(e):
		return "The gate is holding it off."
	case e.Asked == 0:
		return "The gate stopped " + stopped + ", and asked no person."
	}
	return fmt.Sprintf("The gate stopped %s. It asked %s to continue, and %s did.", stopped, plural(e.Asked, "browser"), number(e.Passed))
}

// swarm tells of the gravest episode: the largest that is on, or else the latest.
func (l *layout) swarm() answer {
	a := answer{Question: "Is a swarm on?", Value: "No", Tone: "calm", Sentence: "No swarm or overload was seen."}
	if l.Replay {
		a.Question = "Was there a swarm?"
	}
	if len(l.Episodes) == 0 {
		return a
	}
	e := l.Episodes[0]
	for _, other := range l.Episodes {
		if ongoing(other) && (!ongoing(e) || other.Stopped > e.Stopped) {
			e = other
		}
	}
	switch on := ongoing(e) || l.Replay; {
	case !on:
		a.Value = "Not now"
	case e.Kind == episode.Overload:
		a.Value, a.Tone = "Overload", "alarm"
	case e.Observed:
		a.Value, a.Tone = "Likely", "alarm"
	default:
		a.Value, a.Tone = "Yes, held off", "warn"
	}
	a.Sentence = l.on(e.Site) + whatCame(e) + " " + whatWasDone(e)
	if len(l.Episodes) > 1 {
		a.Details, a.Link = []string{fmt.Sprintf("There were %d swarms and overloads in all.", len(l.Episodes))}, episodesID
	}
	return a
}

func (l *layout) observedSwarm() bool {
	return !l.Replay && slices.ContainsFunc(l.Episodes, func(e episode.Episode) bool { return e.Observed && ongoing(e) })
}
