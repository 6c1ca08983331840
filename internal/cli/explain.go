package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// explanation is what check prints.
type explanation struct {
	Verdict   reason.Outcome   `json:"verdict"`
	Reason    reason.Reason    `json:"reason"`
	Status    int              `json:"status,omitempty"`
	Rule      string           `json:"rule"`
	Line      int              `json:"line,omitempty"`
	Kind      agent.Kind       `json:"kind"`
	Name      string           `json:"name"`
	Purpose   agent.Purpose    `json:"purpose"`
	Operator  string           `json:"operator,omitempty"`
	Version   string           `json:"version,omitempty"`
	Contact   string           `json:"contact,omitempty"`
	Software  string           `json:"software,omitempty"`
	Proof     verify.Proof     `json:"proof"`
	Disguise  visit.Disguise   `json:"disguise,omitempty"`
	Exemption exempt.Exemption `json:"excuse,omitempty"`
	Methods   []verify.Step    `json:"methods,omitempty"`
	Steps     []tableStep      `json:"steps"`
}

type tableStep struct {
	Row     string `json:"row"`
	Finding string `json:"finding"`
}

func explain(ctx context.Context, directory *directory.Directory, p *policy.Policy, v *visit.Visit) explanation {
	e := explanation{
		Verdict: v.Outcome, Reason: v.Reason, Rule: v.Rule.Text, Line: v.Rule.Line,
		Kind: v.Kind, Name: v.Name, Purpose: v.Purpose, Version: v.Version, Contact: v.Contact,
		Software: agent.Describe(v.UserAgent), Proof: v.Proof, Disguise: v.Disguise, Exemption: v.Exemption,
		Steps: steps(p, v),
	}
	if v.Outcome == reason.Refused {
		e.Status = v.RefusalStatus
	}
	if v.Entry != nil {
		e.Operator = v.Entry.Operator
	}
	if v.Entry != nil && !v.OwnDevice {
		_, e.Methods = directory.Crawler(v.Entry).Explain(ctx, v.Address, v.Time)
	}
	return e
}

func describeAddress(v *visit.Visit) string {
	switch {
	case !v.Peer.IsValid():
		return "not given; --ip checks the claimed name"
	case v.Edge != "":
		return fmt.Sprintf("%s, an edge of %s, so not the client's own", v.Peer, v.Edge)
	case !v.Address.IsValid():
		return fmt.Sprintf("%s, which is local or private, so it is not judged", v.Peer)
	}
	return v.Peer.String()
}

func steps(p *policy.Policy, v *visit.Visit) []tableStep {
	if v.Facts.Request.Open {
		return []tableStep{{"open path", "yes: it is served to everyone"}}
	}
	all := []tableStep{{"open path", "no"}, {"allow", "no"}}
	if v.Facts.Request.Override == decide.Allowed {
		all[1].Finding = "yes: an allow line matches"
		return all
	}
	for why := range reason.Every.All() {
		all = append(all, tableStep{why.String(), stepFinding(p, v, why)})
		if v.Blocked && why == v.Reason {
			break
		}
	}
	return all
}

func stepFinding(p *policy.Policy, v *visit.Visit, why reason.Reason) string {
	switch {
	case p.Action(why) == reason.Off:
		return "off"
	case v.Spared.Has(why) && v.Proof == verify.Verified && decide.SparedBy(why).Has(decide.Verified):
		return "skipped: it is verified"
	case v.Spared.Has(why) && v.Exemption == exempt.Helper:
		return "skipped: it is a helper, which only a group that names it binds"
	case v.Spared.Has(why) && v.Exemption != exempt.None && v.Reads():
		return "skipped: it is exempt (" + string(v.Exemption) + ")"
	case v.Spared.Has(why):
		return "skipped: not a crawl"
	case v.Reasons.Has(why) && why == v.Reason && v.Outcome == reason.Refused:
		return "yes: refused"
	case v.Reasons.Has(why) && why == v.Reason && v.Blocked:
		return "yes: flagged, and would be refused without observe"
	case v.Reasons.Has(why):
		return "yes: flagged"
	case why == reason.Disallowed && v.Kind == agent.Person:
		return "no: robots.txt does not bind people"
	case why == reason.Swarm || why == reason.Overloaded:
		return "no: only the live server knows whether one is on"
	case why == reason.Disallowed && v.Facts.Robots.Own.Rule.Line > 0:
		return fmt.Sprintf("no: line %d allows it (%s)", v.Facts.Robots.Own.Rule.Line, v.Facts.Robots.Own.Rule.Text)
	case why == reason.Disallowed:
		return "no: no rule of its group matches"
	}
	return "no"
}

func (e explanation) print(c *call, v *visit.Visit) {
	field := func(label, value string) {
		if value != "" {
			c.line("%-9s %s", label, value)
		}
	}
	client := e.Kind.String()
	if name := strings.TrimSpace(e.Name + " " + e.Version); name != "" {
		client += " " + name
	}
	if e.Purpose != agent.NoPurpose {
		client += ", purpose " + e.Purpose.String()
	}
	field("Request", v.Method+" "+v.Target)
	field("Client", client)
	field("Operator", e.Operator)
	field("Contact", e.Contact)
	field("Software", e.Software)
	field("Address", describeAddress(v))
	field("Looks", e.Disguise.Sentence())
	field("Proof", e.Proof.String())
	for _, step := range e.Methods {
		c.line("%-9s %s: %s", "", step.Method, step.Finding)
	}
	c.line("")
	for _, step := range e.Steps {
		c.line("  %-18s %s", step.Row, step.Finding)
	}
	c.line("")
	switch e.Verdict {
	case reason.Served:
		field("Verdict", "served")
	case reason.Flagged:
		field("Verdict", fmt.Sprintf("flagged as %s, and served", e.Reason))
	case reason.Refused:
		field("Verdict", fmt.Sprintf("refused with %d, %s", e.Status, e.Reason))
	}
	field("Why", e.Reason.Meaning())
	if e.Line > 0 {
		field("Rule", fmt.Sprintf("line %d: %s", e.Line, e.Rule))
	}
	field("Remedy", e.Reason.Remedy())
}
