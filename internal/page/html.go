package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

//go:embed style.css
var styleFile string

// The button works without the script, which
//   - posts by fetch and then replaces this page, since a form would add to the history, drop the URL's fragment,
//     and may be answered from a service worker's cache.
//     In a frame it uses the form, by which the gate knows to set a cookie that works there;
//   - explains a page that stays up, as for a download;
//   - presses where it is told to, but unasked at most once a minute, so that it cannot make a loop, and never for a driven browser.
//
//go:embed continue.js
var scriptFile string

// A browser hashes these after it has normalised line ends, which a checkout may have changed.
var (
	oneLine       = strings.NewReplacer("\r", "", "\n", "", "  ", "")
	style, script = oneLine.Replace(styleFile), oneLine.Replace(scriptFile)
)

// Policy is the pages' Content-Security-Policy. It admits their own style and script, and nothing from elsewhere.
// It has no form-action, which would stop the site's redirect to another host after the press,
// and no frame-ancestors, since a press that another site contrives only lets its victim in.
var Policy = "default-src 'none'; style-src " + hashSource(style) + "; script-src " + hashSource(script) + "; connect-src 'self'; base-uri 'none'"

func hashSource(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Braces are escaped too, since Caddy's templates directive may run over the page.
var escape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&#34;", "'", "&#39;", "{", "&#123;").Replace

// open sets a referrer policy so that the site's own, if it is no-referrer, does not hide where the press came from.
func open(out []byte, in *wording, site, title, heading string) []byte {
	out = join(out, `<!doctype html>
<html lang="`, in.Tag)
	if in.RightToLeft {
		out = append(out, `" dir="rtl`...)
	}
	site = escape(site)
	return join(out, `"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1"><meta name="referrer" content="same-origin">
<title>`, title, " - ", site, "</title><style>", style, "</style></head>\n<body><main><p class=\"site\"><bdi>", site,
		"</bdi></p>\n<h1>", heading, "</h1>\n")
}

const closing = "</main></body></html>\n"

// AppendHTML appends the continue page if there is a button, and else the page for bots.
func (r *Refusal) AppendHTML(out []byte) []byte {
	if r.Button.Action == "" {
		out = open(out, english, r.Site, "Request refused", escape(r.Reason.Meaning()))
		return append(r.appendFacts(out, "What to do"), closing...)
	}
	in := wordingFor(r.Button.Languages)
	out = open(out, in, r.Site, in.Press, in.Troubles[r.Button.Trouble].Heading)
	if advice := in.Troubles[r.Button.Trouble].Advice; advice != "" {
		out = join(out, "<p>", advice, "</p>\n")
	}
	out = join(out, `<form method="post" action="`, escape(r.Button.Action))
	if r.Button.LeadsAway {
		out = append(out, `" data-leads-away="`...)
	}
	if r.Button.waits() {
		out = join(out, `" data-wait="`, strconv.Itoa(Seconds(r.RetryAfter)))
	} else if r.Button.Automatic {
		out = append(out, `" data-automatic="`...)
	}
	// The button has a name because Lynx sends a form with no field as a GET.
	out = join(out, `"><button type="submit" name="continue" value="`, in.Press, `">`, in.Press, "</button>")
	if r.Button.OfferTab {
		out = join(out, ` <a href="" target="_blank">`, in.NewTab, "</a>")
	}
	// A text browser ignores the hidden attribute, so the words are the style's to show.
	out = join(out, "</form>\n", `<p id="stays" role="status" hidden data-text="`, in.Download, `"></p>
<details><summary>`, in.Why, "</summary>\n<p>", in.Cookie, "</p>\n")
	if in != english {
		out = join(out, `<p class="note">`, in.Translated, "</p>\n")
	}
	out = join(out, `<div lang="en" dir="ltr"><p>`, escape(r.Reason.Meaning()), "</p>\n")
	return join(r.appendFacts(out, "If you run a bot"), "</div></details><script>", script, "</script>", closing)
}

func (r *Refusal) appendFacts(out []byte, remedyLabel string) []byte {
	out = append(out, "<dl>\n"...)
	if r.Rule.Line > 0 {
		out = join(out, `<dt>Line `, strconv.Itoa(r.Rule.Line), ` of <a href="/robots.txt">robots.txt</a></dt><dd><code>`,
			escape(r.ruleText()), "</code></dd>\n")
	}
	if r.Limit != "" {
		out = join(out, "<dt>Limit</dt><dd>", escape(r.Limit), "</dd>\n")
	}
	first, then := r.remedy()
	out = join(out, "<dt>", remedyLabel, "</dt><dd>", first, escape(then), "</dd>\n")
	if r.RetryAfter > 0 {
		out = join(out, "<dt>Retry after</dt><dd>", strconv.Itoa(Seconds(r.RetryAfter)), " s</dd>\n")
	}
	if !r.BanEnds.IsZero() {
		out = join(out, "<dt>Banned until</dt><dd>", text.Moment(r.BanEnds), "</dd>\n")
	}
	out = appendLink(out, r.feedLabel(), r.FeedURL)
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
