package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Explanation is a request, a ban or an allowance in plain words. Its text is safe for a terminal.
type Explanation struct {
	Title string
	Lines []string
}

func titled(format string, args ...any) Explanation {
	return Explanation{Title: text.Printable(fmt.Sprintf(format, args...))}
}

// add leaves out a line that comes to nothing.
func (e *Explanation) add(format string, args ...any) {
	if line := fmt.Sprintf(format, args...); line != "" {
		e.Lines = append(e.Lines, text.Printable(line))
	}
}

// Explanations tells the allowances and bans first, as they explain what follows from them.
// One client's requests that met one reason make one explanation.
func (a Answer) Explanations() (explanations []Explanation) {
	for _, ban := range slices.Concat(a.Allowances, a.Bans) {
		explanations = append(explanations, TellBan(ban))
	}
	records := slices.Concat(a.Refusals, a.Flags)
	for _, r := range records {
		series := only(records, func(o *ledger.Refusal) bool {
			sameClient := o.From == r.From && o.Agent == r.Agent && o.Disguise == r.Disguise
			return sameClient && o.Site == r.Site && o.Reason == r.Reason && o.Flagged == r.Flagged && o.Observed == r.Observed
		})
		if r == series[0] {
			explanations = append(explanations, a.tellRequest(r, series[1:]))
		}
	}
	for addr, known := range a.Addresses {
		if len(records) == 0 && known.ReverseDNS != "" {
			explanations = append(explanations, titled("The reverse DNS name of %s is %s", addr, known.ReverseDNS))
		}
	}
	return explanations
}

// Where names what a ban binds.
func Where(ban *ledger.Ban) string { return cmp.Or(ban.Site, "all sites") }

// TellBan puts a ban or an allowance in plain words.
func TellBan(ban *ledger.Ban) Explanation {
	state, made, until := "is banned", "banned", "it is lifted"
	if ban.IsAllowance() {
		state, made, until = "is allowed", "let in", "it is revoked"
	} else if ban.Origin == ledger.Observed {
		state = "would be banned (observed only)"
	}
	if !ban.Until.IsZero() {
		until = text.Moment(ban.Until)
	}
	e := titled("%s %s on %s until %s", clientip.String(ban.Prefix), state, Where(ban), until)
	switch {
	case !ban.Origin.ByHand():
		e.add("It earned this on %s (ban number %d). %s", text.Moment(ban.Since), ban.Count, ban.Reason.Meaning())
	case ban.Comment != "":
		e.add("It was %s by hand on %s: %s", made, text.Moment(ban.Since), ban.Comment)
	default:
		e.add("It was %s by hand on %s.", made, text.Moment(ban.Since))
	}
	if ban.Widened {
		e.add("The ban is this wide because many others were in force on the same address or network.")
	}
	for _, request := range ban.Requests {
		e.add("  %s  %s  %s%s", text.Moment(request.Time), request.Reason, request.URL, ruleNote(request.Line, request.Rule))
	}
	e.add("%s", HowToEnd(ban))
	return e
}

func ruleNote(line int, rule string) string {
	if line == 0 {
		return ""
	}
	return fmt.Sprintf("  (line %d, %s)", line, rule)
}

func (a Answer) tellRequest(r *ledger.Refusal, alike []*ledger.Refusal) Explanation {
	what := fmt.Sprintf("refused %s %s with %d, %s", r.Method, r.URL, cmp.Or(r.Status, r.Reason.Reason().Status()), r.Reason)
	if r.Flagged {
		what = fmt.Sprintf("served %s %s, and flagged it as %s", r.Method, r.URL, r.Reason)
	} else if r.Observed {
		what = "would have " + what
	}
	e := titled("%s: %s %s", text.Moment(r.Time), r.Site, what)
	e.add("%s", r.Reason.Meaning())
	if r.Line > 0 {
		e.add("The rule is on line %d of robots.txt: %s", r.Line, r.Rule)
	}
	e.add("%s", r.Cause)
	a.tellClient(&e, r)
	if r.Strike {
		e.add("It counted towards a ban.")
	}
	if r.ID != "" {
		e.add("Reference: %s", r.ID)
	}
	for _, other := range alike {
		e.add("Likewise %s  %s  %s %s%s", text.Moment(other.Time), other.ID, other.Method, other.URL, ruleNote(other.Line, other.Rule))
	}
	a.advise(&e, r)
	return e
}

func (a Answer) tellClient(e *Explanation, r *ledger.Refusal) {
	who := "a " + r.Kind
	if r.Name != "" {
		who = fmt.Sprintf("%s, a %s (proof: %s)", r.Name, r.Kind, r.Proof)
	} else if r.Kind == agent.Person.String() {
		who = "a browser, by its own account"
	}
	if r.From.IsValid() {
		who += ", at " + clientip.String(r.From)
	}
	e.add("The client was %s.", who)
	switch known, asked := a.Addresses[r.From.Addr()]; {
	case !asked || !r.From.IsSingleIP():
	case known.ReverseDNS == "":
		e.add("No reverse DNS name was found that leads back to that address.")
	default:
		e.add("Its reverse DNS name is %s.", known.ReverseDNS)
	}
	e.add("Its User-Agent was %q.", r.Agent)
}
