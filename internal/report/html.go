package report

import (
	"cmp"
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"html/template"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
	//go:embed refresh.js
	refreshScript string
)

// words splits a line to be pasted, so that the page can wrap it between words only.
var words = regexp.MustCompile(`\S+|\s+`)

var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"show": clientip.String, "printable": text.Printable, "words": words.FindAllString, "policy": ContentSecurityPolicy,
		"style":  func() template.CSS { return template.CSS(pageStyle) },
		"script": func() template.JS { return template.JS(refreshScript) },
	}).Parse(pageSource))
})

// Controls is what the dashboard adds to the page.
type Controls struct {
	AllSites bool // the owner may choose a site
	Rows     int  // as in the report's query
	Notice   *Notice
	Answer   *admin.Answer
	// ToLetIn is the one address that Answer tells of, if it was refused on OnSite alone.
	ToLetIn, OnSite string
	// Draft refills the form after a mistake.
	Draft struct{ Address, For, Reason string }
}

// Notice is the dashboard's reply to a form.
type Notice struct {
	Tone  Tone
	Title string
	Lines []string
	// Live is set if it tells the present state, and so is refreshed with the report.
	Live bool
	// Confirm, if any, is a form that waits for a yes.
	Confirm url.Values
}

// Tone is a class of the style sheet.
type Tone string

// The tones of a notice.
const (
	Good    Tone = "good"
	Caution Tone = "caution"
	Bad     Tone = "bad"
)

// ContentSecurityPolicy lets the page use its own style and script, and nothing else.
func ContentSecurityPolicy() string {
	hash := func(source string) string {
		sum := sha256.Sum256([]byte(source))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; style-src " + hash(pageStyle) + "; script-src " + hash(refreshScript) +
		"; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'"
}

// WriteHTML writes the report as one page that needs no other file, and has no script.
func (r *Report) WriteHTML(w io.Writer) error { return r.WriteDashboard(w, nil) }

// WriteDashboard writes the page with its forms, and a script that keeps it fresh.
func (r *Report) WriteDashboard(w io.Writer, controls *Controls) error {
	var html strings.Builder
	l := r.layOut()
	l.Controls = controls
	if err := pageTemplate().Execute(&html, l); err != nil {
		return err
	}
	// Caddy's templates directive may run over the page, and would execute a client's "{{".
	_, err := io.WriteString(w, strings.ReplaceAll(html.String(), "{{", "{&#123;"))
	return err
}

// Scope is the site that the dashboard's links and forms must carry along.
func (l *layout) Scope() string {
	if l.Controls != nil && l.Controls.AllSites {
		return l.Site
	}
	return ""
}

// Home is the dashboard's own URL, to which its forms go.
func (l *layout) Home() string { return l.link(url.Values{}) }

// Longer is the URL of the same page with longer lists.
func (l *layout) Longer() string {
	const factor = 5
	return l.link(url.Values{"rows": {strconv.Itoa(factor * cmp.Or(l.Controls.Rows, shownBans))}})
}

func (l *layout) link(query url.Values) string {
	if l.Scope() != "" {
		query.Set("site", l.Site)
	}
	return "?" + query.Encode()
}

// Found is the bans and allowances that a search found, so that each can be ended from there.
func (l *layout) Found() table {
	found := listOf(slices.Concat(l.Controls.Answer.Bans, l.Controls.Answer.Allowances), shownBans, false)
	return fill(l, table{ID: "found"}, found, func(r *row, ban *ledger.Ban) { r.ban(*ban) })
}
