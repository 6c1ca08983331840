package gate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/page"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// button returns the form of the continue page.
func (g *Gate) button(r *request) page.Button {
	// The action is only a query, so the browser posts to the path that it is on, whatever that holds.
	query, separator := "", ""
	if _, sent, found := strings.Cut(r.Target, "?"); found {
		query, separator = escapeForURL(sent), "&"
	}
	ticket := g.PassKey().Seal(pass.Ticket{Holder: holder(r.Visit), Question: r.question()}, r.Time)
	button := page.Button{
		Action:    "?" + query + separator + visit.ContinueParam + "=" + ticket + "." + r.Reason.String(),
		Languages: r.Get(visit.AcceptLanguage), Automatic: r.Automatic, OfferTab: r.Framed(), LeadsAway: r.Facts.Request.Trap || r.Facts.Request.Probe,
	}
	switch {
	case r.Passed && r.Reason == reason.Overloaded:
		button.Trouble = page.Busy
	case r.passWait > 0 && !button.LeadsAway:
		button.Trouble = page.Crowded
	case r.Pass == 0 && g.holdsOthersPass(r.Visit):
		button.Trouble = page.NewAddress
	}
	return button
}

// holdsOthersPass reports whether the browser has passes, and all for other addresses.
func (g *Gate) holdsOthersPass(v *visit.Visit) bool {
	held := pass.Held(v.Header, v.Time)
	return len(held) > 0 && !slices.ContainsFunc(held, func(token string) bool { return g.PassKey().Check(token, holder(v), v.Time) != 0 })
}

// answerContinue sends the browser back to its page, with a pass if its ticket is
// good. With a stale ticket it meets a fresh continue page there.
func (g *Gate) answerContinue(r *request) error {
	refused, value, _ := r.CutContinue()
	sealed, _, _ := strings.Cut(value, ".")
	w := r.writer
	page.ForbidCaching(w.Header())
	if err := r.server.Answering(r.Visit); err != nil {
		return err
	}
	back, offLimits := sameSite(refused), g.offLimits(r.Visit, refused)
	if offLimits {
		back = "/"
	}
	if ticket, ok := g.PassKey().Redeem(sealed, r.Site.Name, r.Time); ok && r.MayBeBrowser() {
		id := pass.NewID()
		g.Ledger.Mark(ledger.Pressed, pressKey(r.Visit), r.Time.Add(pressMemory))
		if offLimits {
			g.Ledger.Mark(ledger.Pressed, trapKey(r.Visit, id, refused), r.Time.Add(pass.Life))
		}
		g.countAnswer(r, ticket)
		g.setCookie(w, r.Visit, id, ticket.Holder)
		r.PassIssued = true
	}
	w.Header().Set("Location", back)
	r.Status = http.StatusSeeOther
	w.WriteHeader(r.Status)
	return nil
}

// offLimits reports whether a URL is refused even with a pass, so that the button must lead elsewhere.
func (g *Gate) offLimits(v *visit.Visit, target string) bool {
	url := visit.ParseURL(target)
	if g.Policy.Enforces(reason.Probing) && g.Policy.IsProbe(&url) {
		return true
	}
	if !g.Policy.IsTrap(&url) {
		return false
	}
	served, _ := url.Served()
	star := v.Site.Robots().File.Group("*")
	openAsSent, _ := star.Match(target)
	openAsServed, _ := star.Match(served)
	return !openAsSent || !openAsServed
}

// setCookie gives a pass for the address that pressed and the one that was shown the page, and
// keeps those for other addresses. A browser whose address alternates would otherwise never get in.
func (g *Gate) setCookie(w http.ResponseWriter, v *visit.Visit, id pass.ID, shownTo pass.Holder) {
	key, held := g.PassKey(), pass.Held(v.Header, v.Time)
	for _, to := range []pass.Holder{shownTo, holder(v)} {
		held = slices.DeleteFunc(held, func(token string) bool { return key.Check(token, to, v.Time) != 0 })
		held = slices.Insert(held, 0, key.Issue(id, to, v.Time))
	}
	http.SetCookie(w, pass.Cookie(held, v.HTTPS, v.Framed()))
}

// countPress tallies a press under the URL and the reason of the refusal that it answers.
// The reason is not signed, as it only labels a row of the report.
func (g *Gate) countPress(pressed visit.Visit) {
	back, value, _ := pressed.CutContinue()
	_, refusedFor, _ := strings.Cut(value, ".")
	pressed.Target = back
	g.Tally.Continued(&pressed, reason.Name(refusedFor).Reason())
}

// sameSite turns a request's target into a Location that no browser reads as another host's.
func sameSite(target string) string {
	if target = escapeForURL(target); strings.HasPrefix(target, "//") {
		return "/." + target
	}
	return target
}

// escapeForURL escapes the bytes that browsers drop, take for a slash, or end a URL at.
func escapeForURL(s string) string {
	var out strings.Builder
	for i := range len(s) {
		if c := s[i]; c <= ' ' || c >= 0x7f || c == '\\' || c == '#' {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}
