package plugin

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/page"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const (
	passCookie = "gatekeeper_pass"
	// pressMemory is how long after a press a missing cookie means that the browser dropped it.
	pressMemory = time.Minute
)

func holder(v *visit.Visit) pass.Holder { return pass.Holder{Site: v.Site.Name, Address: v.Address} }

// passToken returns the pass cookie's value without parsing the site's other cookies.
func passToken(v *visit.Visit) string {
	for _, line := range v.Header[string(visit.Cookie)] {
		before, token, found := strings.Cut(line, passCookie+"=")
		if found && (before == "" || strings.HasSuffix(before, " ") || strings.HasSuffix(before, ";")) {
			token, _, _ = strings.Cut(token, ";")
			return strings.Trim(token, `" `)
		}
	}
	return ""
}

func (a *App) passOf(v *visit.Visit) pass.ID {
	token := passToken(v)
	if token == "" {
		return 0
	}
	return a.passKey().Check(token, holder(v), v.Time)
}

// continueAction is only a query, so the browser posts to the path that it is on, whatever that holds.
func (h *Handler) continueAction(v *visit.Visit) string {
	action := "?"
	if _, query, found := strings.Cut(v.Target, "?"); found {
		action += escapeForURL(query) + "&"
	}
	ticket := h.app.passKey().Ticket(holder(v), v.Reason == reason.Trapped || h.atTrap(v), v.Time)
	return action + visit.ContinueParam + "=" + ticket + "." + v.Reason.String()
}

// atTrap covers a browser that is refused at a trap for an earlier reason, such as the ban that it just earned there.
func (h *Handler) atTrap(v *visit.Visit) bool {
	url := visit.ParseURL(v.Target)
	open, _ := v.Site.Robots().File.Group("*").Match(v.Target)
	return !open && h.policy.IsTrap(&url)
}

func (h *Handler) lostPass(v *visit.Visit) bool {
	return passToken(v) == "" && h.app.process.ledger.Marked(ledger.Pressed, v.BrowserKey(), v.Time)
}

// answerContinue sends the browser back to its page, with a pass if its ticket is
// good. With a stale ticket it meets a fresh continue page there.
func (h *Handler) answerContinue(w http.ResponseWriter, v *visit.Visit) error {
	back, value, _ := v.CutContinue()
	ticket, refusedFor, _ := strings.Cut(value, ".")
	key := h.app.passKey()
	valid, home := key.Redeem(ticket, holder(v), v.Time)
	if home {
		back = "/"
	}
	header := w.Header()
	forbidCaching(w)
	if valid && v.Kind == agent.Person {
		issue, wait := h.gate.Grant(v)
		if wait > 0 {
			v.Status = http.StatusTooManyRequests
			header.Set("Retry-After", strconv.Itoa(page.Seconds(wait)))
			markHTML(header)
			send(w, v, page.AppendTooManyPasses(nil, v.Site.Name, wait, h.Contact))
			return nil
		}
		if issue {
			h.issuePass(w, v, key, back, refusedFor)
		}
	}
	header.Set("Location", sameSite(back))
	v.Status = http.StatusSeeOther
	w.WriteHeader(v.Status)
	return nil
}

func (h *Handler) issuePass(w http.ResponseWriter, v *visit.Visit, key *pass.Key, back, refusedFor string) {
	http.SetCookie(w, &http.Cookie{
		Name: passCookie, Value: key.Issue(holder(v), v.Time), Path: "/", MaxAge: int(pass.Life / time.Second),
		HttpOnly: true, Secure: v.HTTPS, SameSite: http.SameSiteLaxMode,
	})
	p := h.app.process
	p.ledger.Mark(ledger.Pressed, v.BrowserKey(), v.Time.Add(pressMemory))
	p.metrics.passes.Add(1)
	// The reason is not signed, as it only labels a row of the report. An unknown one stays None.
	var why reason.Reason
	_ = why.UnmarshalText([]byte(refusedFor))
	pressed := *v
	pressed.Target = back
	p.tally.Continued(&pressed, why)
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
