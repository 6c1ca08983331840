package admin

import (
	"net/netip"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/advice"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// advise adds the ways to let a client in or to keep it out. Each line ends, after its last colon
// and space, with a command or a config line that can be pasted as it is.
func (a Answer) advise(e *Explanation, r *ledger.Refusal) {
	if inForceOn(a.Allowances, r) != nil {
		e.add("It has been let in since.")
		return
	}
	if !r.Flagged && r.From.IsValid() {
		a.adviseLettingIn(e, r)
	}
	if gate, known := a.gateOf(r); gate.Observe {
		e.add("This site only observes. To have it refuse, write in its gatekeeper block, in place of any `observe` line: enforce")
	} else if known {
		a.adviseKeepingOut(e, r, gate)
	}
}

// gateOf picks, of a site's gates, the one that most likely made a record.
func (a Answer) gateOf(r *ledger.Refusal) (gate Gate, known bool) {
	sameMode := only(a.Gates[r.Site], func(g Gate) bool { return g.Observe == r.Observed })
	sameAction := only(sameMode, func(g Gate) bool { return (g.Actions[r.Reason] == reason.Block) != r.Flagged })
	if likeliest := slices.Concat(sameAction, sameMode, a.Gates[r.Site]); len(likeliest) > 0 {
		return likeliest[0], true
	}
	return Gate{}, false
}

// inForceOn returns the first of the records that covers the whole of a request's range on its site.
func inForceOn(records []*ledger.Ban, r *ledger.Refusal) *ledger.Ban {
	for _, ban := range binding(records, r.From) {
		if clientip.Covers(ban.Prefix, r.From) && (ban.Site == "" || ledger.SameSite(ban.Site, r.Site)) {
			return ban
		}
	}
	return nil
}

func (a Answer) adviseLettingIn(e *Explanation, r *ledger.Refusal) {
	who, client := "it", advice.Client{Name: r.Name, Reason: r.Reason.Reason(), Address: clientip.Prefix(r.From.Addr())}
	switch cdn := a.Addresses[r.From.Addr()].CDN; {
	case cdn != "":
		e.add("That address is an edge of %s, not the client's own. To learn how to see the client's: caddy gatekeeper doctor", cdn)
		return
	case !r.From.IsSingleIP():
		who, client.Address = "its whole range (anonymize hides the address)", r.From
	case clientip.Local(client.Address):
		who = "it (and, if that address is a proxy's, everyone behind it)"
	}
	if r.Proof == verify.Verified.String() {
		client.ByName, client.Proof = true, verify.Verified
	}
	line, _ := advice.LetIn(client)
	e.add("To let %s in now: %s", who, command("allow", client.Address, r.Site))
	e.add("Or write in the site's gatekeeper block: %s", line)
	e.add("%s", advice.Cause(client))
}

func (a Answer) adviseKeepingOut(e *Explanation, r *ledger.Refusal, gate Gate) {
	why := r.Reason.Reason()
	// These two spare a search engine until the owner names them.
	spared := (why == reason.OptedOut || why == reason.TooFast) && !slices.Contains(gate.Named, r.Reason)
	switch {
	case !r.Flagged || why == reason.None || why == reason.Banned:
	case spared:
		e.add("To refuse even search engines for this reason, %s", gate.blocking(why))
	case why == reason.Unread:
		// Blocking this reason would only have it fetch robots.txt, and go on.
		if line := advice.Deny(r.Name); line != "" {
			e.add("To refuse this name from any address, write in the site's gatekeeper block: %s", line)
		}
	case gate.Actions[r.Reason] == reason.Block:
		e.add("This reason refuses, except where the gate cannot be sure, as with a new rule or a check that failed.")
	case r.Proof != verify.Unknown.String():
		e.add("To refuse everyone whom this reason flags, %s", gate.blocking(why))
	}
	client := clientip.Prefix(r.From.Addr())
	switch ban := inForceOn(a.Bans, r); {
	case why == reason.Denied && !r.Flagged:
	case !r.From.IsSingleIP() || a.Addresses[r.From.Addr()].CDN != "" || clientip.Local(client):
	case !gate.enforcesBans():
		e.add("To keep it out of the whole site, write in its gatekeeper block: deny client_ip %s", clientip.String(client))
	case ban == nil || ban.Origin != ledger.Manual:
		e.add("To keep it out of the whole site: %s", command("ban", client, r.Site))
	}
}

// blocking says how to have a reason refuse. A block may name each reason only once.
func (g Gate) blocking(why reason.Reason) string {
	place := "write in the site's gatekeeper block"
	if slices.Contains(g.Named, why.Name()) {
		place += ", in place of the `on " + why.String() + "` line"
	}
	return place + ": on " + why.String() + " block"
}

// HowToEnd gives the command that ends a ban or an allowance, and tells what else that ends.
func HowToEnd(ban *ledger.Ban) string {
	verb, others := "unban", ""
	if ban.IsAllowance() {
		verb = "revoke"
	}
	switch wide := !oneClient(ban.Prefix); {
	case wide && ban.Site == "":
		others = ", and any other within it, even on a single site"
	case wide:
		others = ", and any other within it"
	case ban.Site == "":
		others = ", and any other of that address, even on a single site"
	}
	return "To end it" + others + ": " + command(verb, ban.Prefix, ban.Site)
}

// command is safe to paste into a shell, although a catch-all site's name is the client's to choose.
func command(verb string, prefix netip.Prefix, siteName string) string {
	address := clientip.String(prefix)
	// Without its length, an IPv6 address would stand for its /64.
	if prefix.Addr().Is6() {
		address = prefix.String()
	}
	line := "caddy gatekeeper " + verb + " " + address
	if siteName != "" {
		line += " --site " + text.ShellWord(siteName)
	}
	return line
}
