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
	Site       string
	Reason     reason.Reason
	Rule       rules.Rule
	ID         string
	RetryAfter time.Duration
	Banned     bool
	BanEnds    time.Time // zero if the ban has no end
	Contact    string
	FeedURL    string

	// Action is where the continue button posts. Without it there is no button.
	Action string
	// NoCookie is set if the browser was given a pass a moment ago, and did not send it back.
	NoCookie bool
}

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

func (r *Refusal) remedy() string {
	if r.Reason == reason.Banned && r.BanEnds.IsZero() {
		return reason.Denied.Remedy()
	}
	return r.Reason.Remedy()
}

func join(out []byte, parts ...string) []byte {
	for _, part := range parts {
		out = append(out, part...)
	}
	return out
}

// AppendText appends the refusal as plain text.
func (r *Refusal) AppendText(out []byte) []byte {
	out = strconv.AppendInt(out, int64(r.Reason.Status()), 10)
	out = join(out, " ", r.Reason.String(), ": ", r.Reason.Meaning(), "\n\n")
	if r.Rule.Line > 0 {
		out = strconv.AppendInt(append(out, "robots.txt line "...), int64(r.Rule.Line), 10)
		out = join(out, ": ", r.ruleText(), "\n")
	}
	out = join(out, "What to do: ", r.remedy(), "\n")
	if r.RetryAfter > 0 {
		out = join(out, "Retry after: ", strconv.Itoa(Seconds(r.RetryAfter)), " s\n")
	}
	if r.Banned && !r.BanEnds.IsZero() {
		out = join(out, "Banned until: ", text.Moment(r.BanEnds), "\n")
	}
	if r.FeedURL != "" {
		out = join(out, "Feed for programs: ", r.FeedURL, "\n")
	}
	if r.Contact != "" {
		out = join(out, "Contact: ", r.Contact, "\n")
	}
	return join(out, "Reference: ", r.ID, "\n")
}
