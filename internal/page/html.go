package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

//go:embed style.css
var styleFile string

// A browser hashes the style after it has normalised line ends, which a checkout may have changed.
var style = strings.NewReplacer("\r", "", "\n", "").Replace(styleFile)

// Policy is the pages' Content-Security-Policy. It admits their own style and form, and nothing else.
var Policy = func() string {
	sum := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; form-action 'self'; base-uri 'none'; frame-ancestors 'self'"
}()

// Braces are escaped too, since Caddy's templates directive may run over the page.
var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&#34;", "'", "&#39;", "{", "&#123;").Replace

func open(out []byte, site, title, heading string) []byte {
	return join(out, `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<title>`, title, " - ", escape(site), "</title><style>", style, "</style></head>\n<body><main><p class=\"site\">", escape(site),
		"</p>\n<h1>", heading, "</h1>\n")
}

const closing = "</main></body></html>\n"

// AppendHTML appends the continue page if there is an Action, and else the page for bots.
func (r *Refusal) AppendHTML(out []byte) []byte {
	if r.Action == "" {
		out = open(out, r.Site, "Request refused", escape(r.Reason.Meaning()))
		return append(r.appendFacts(out, "What to do"), closing...)
	}
	heading := "This site limits bots, so please confirm that you are a person."
	if r.NoCookie {
		heading = "Your browser did not keep the cookie that lets you in, so please allow cookies for this site and try again."
	}
	out = open(out, r.Site, "Continue", heading)
	// The button has a name because Lynx sends a form with no field as a GET.
	out = join(out, `<form method="post" action="`, escape(r.Action), `"><button type="submit" name="continue" value="Continue">Continue</button></form>
<details><summary>Why am I seeing this?</summary>
<p>`, escape(r.Reason.Meaning()), " The button sets one cookie, which lets this browser in for a day.</p>\n")
	return join(r.appendFacts(out, "If you run a bot"), "</details>", closing)
}

func (r *Refusal) appendFacts(out []byte, remedyLabel string) []byte {
	out = append(out, "<dl>\n"...)
	if r.Rule.Line > 0 {
		out = join(out, `<dt>Line `, strconv.Itoa(r.Rule.Line), ` of <a href="/robots.txt">robots.txt</a></dt><dd><code>`,
			escape(r.ruleText()), "</code></dd>\n")
	}
	out = join(out, "<dt>", remedyLabel, "</dt><dd>", escape(r.remedy()), "</dd>\n")
	if r.RetryAfter > 0 {
		out = join(out, "<dt>Retry after</dt><dd>", strconv.Itoa(Seconds(r.RetryAfter)), " s</dd>\n")
	}
	if r.Banned && !r.BanEnds.IsZero() {
		out = join(out, "<dt>Banned until</dt><dd>", text.Moment(r.BanEnds), "</dd>\n")
	}
	out = appendLink(out, "Feed for programs", r.FeedURL)
	out = appendLink(out, "Contact", r.Contact)
	return join(out, "<dt>Reason and reference</dt><dd><code>", r.Reason.String(), "</code> <code>", r.ID, "</code></dd>\n</dl>\n")
}

func appendLink(out []byte, label, target string) []byte {
	if target == "" {
		return out
	}
	href := target
	if !strings.ContainsAny(target, ":/") {
		href = "mailto:" + target
	}
	return join(out, "<dt>", label, `</dt><dd><a href="`, escape(href), `">`, escape(strings.TrimPrefix(target, "mailto:")), "</a></dd>\n")
}

// AppendTooManyPasses appends the answer to a press that the address's cap does not allow.
func AppendTooManyPasses(out []byte, site string, wait time.Duration, contact string) []byte {
	out = open(out, site, "Please wait", "This button has been pressed too often from your network.")
	minutes, unit := (Seconds(wait)+59)/60, " minutes"
	if minutes == 1 {
		unit = " minute"
	}
	out = join(out, "<p>Please try again in ", strconv.Itoa(minutes), unit,
		", or from another connection. If your browser blocks cookies, allow them for this site first.</p>\n")
	if contact != "" {
		out = append(appendLink(append(out, "<dl>"...), "Contact", contact), "</dl>\n"...)
	}
	return append(out, closing...)
}
