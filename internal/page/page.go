// Package page words a refusal, as text and as HTML.
//
// The pages are appended piece by piece, not run through a template, because a
// flood is answered with them and a template costs as much as the whole request.
package page

import (
	"strconv"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

// Refusal is what a refused client is told.
type Refusal struct {
	Status     int
	Site       string
	Reason     reason.Reason
	Rule       rules.Rule
	ID         string
	Limit      string // which limit it has met
	MustWait   bool   // and waiting for the end of that is all that it can do
	RetryAfter time.Duration
	BanEnds    time.Time     // zero unless a ban that has an end binds the client
	BannedFor  reason.Reason // what earned that ban; none for a ban by hand
	Contact    string
	FeedURL    string
	Button     Button
}

// Button is the way in for a browser.
type Button struct {
	// Action is where it posts. Without it there is no button.
	Action    string
	Languages string // the browser's Accept-Language
	Trouble   Trouble
	Automatic bool // it presses itself if scripts run
	OfferTab  bool // the page may be in a frame, where a browser may keep no cookie
	LeadsAway bool // the URL is refused even with a pass
}

// Trouble is why a browser that has pressed the button is shown it again.
type Trouble uint8

// The troubles.
const (
	NoTrouble  Trouble = iota
	NewAddress         // its pass is for another address
	Crowded            // its pass must wait for RetryAfter
	Busy               // so must everybody, as the site is overloaded
	troubles
)

// waits reports whether the page tries again by itself, since a press would not help.
func (b *Button) waits() bool { return b.Trouble == Crowded || b.Trouble == Busy }

// Seconds rounds a wait up, so that a client that waits exactly this long is served.
func Seconds(wait time.Duration) int { return int(max(1, (wait+time.Second-1)/time.Second)) }

// ruleText drops what a site's file may hold beyond a readable rule.
func (r *Refusal) ruleText() string {
	const maxRule = 300
	if len(r.Rule.Text) > maxRule {
		return text.Printable(text.Clip(r.Rule.Text, maxRule))
	}
	return text.Printable(r.Rule.Text)
}

// remedy comes in two parts, to save joining them.
func (r *Refusal) remedy() (first, then string) {
	switch {
	case r.MustWait:
		return "", "Wait as long as Retry-After says, then take fewer pages."
	case r.Reason != reason.Banned || r.BannedFor == reason.Banned:
		return "", r.Reason.Remedy()
	case r.BannedFor == reason.None:
		return "", reason.Denied.Remedy()
	}
	return "Stop until the ban ends. ", r.BannedFor.Remedy()
}

func join(out []byte, parts ...string) []byte {
	for _, part := range parts {
		out = append(out, part...)
	}
	return out
}

// AppendText appends the refusal as plain text.
func (r *Refusal) AppendText(out []byte) []byte {
	out = strconv.AppendInt(out, int64(r.Status), 10)
	out = join(out, " ", r.Reason.String(), ": ", r.Reason.Meaning(), "\n\n")
	if r.Rule.Line > 0 {
		out = strconv.AppendInt(append(out, "robots.txt line "...), int64(r.Rule.Line), 10)
		out = join(out, ": ", r.ruleText(), "\n")
	}
	if r.Limit != "" {
		out = join(out, "Limit: ", r.Limit, "\n")
	}
	if r.Button.Action != "" && !r.Button.waits() {
		out = append(out, "If you are a person: reload the page with the Shift key held down, or open this URL in a new tab, and press Continue.\n"...)
	}
	first, then := r.remedy()
	out = join(out, "What to do: ", first, then, "\n")
	if r.RetryAfter > 0 {
		out = join(out, "Retry after: ", strconv.Itoa(Seconds(r.RetryAfter)), " s\n")
	}
	if !r.BanEnds.IsZero() {
		out = join(out, "Banned until: ", text.Moment(r.BanEnds), "\n")
	}
	if r.FeedURL != "" {
		out = join(out, r.feedLabel(), ": ", r.FeedURL, "\n")
	}
	if r.Contact != "" {
		out = join(out, "Contact: ", r.Contact, "\n")
	}
	return join(out, "Reference: ", r.ID, "\n")
}

func (r *Refusal) feedLabel() string {
	if r.Reason == reason.Denied {
		return "Feed, only for programs that the owner admits"
	}
	return "Feed for programs"
}
