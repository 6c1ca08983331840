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
	return template.Must(template.New("page").Funcs(template.FuncMap{"show": clientip.String, "printable": text.Printable, "words": words.FindAllString}).Parse(pageSource))
})

// Controls is what the dashboard adds to the page.
type Controls struct {
	AllSites   bool // the owner may choose a site
	Rows, Page int  // as in the report's query
	Notice     *Notice
	Answer     *admin.Answer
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

type page struct {
	*layout
	Controls *Controls
	Policy   string
	Style    template.CSS
	Script   template.JS
}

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
	err := pageTemplate().Execute(&html, page{
		layout: r.layOut(), Controls: controls, Policy: ContentSecurityPolicy(),
		Style: template.CSS(pageStyle), Script: template.JS(refreshScript),
	})
	if err != nil {
		return err
	}
	// Caddy's templates directive may run over the page, and would execute a client's "{{".
	_, err = io.WriteString(w, strings.ReplaceAll(html.String(), "{{", "{&#123;"))
	return err
}

// Scope is the site that the dashboard's links and forms must carry along.
func (p page) Scope() string {
	if p.Controls != nil && p.Controls.AllSites {
		return p.Site
	}
	return ""
}

// Home is the dashboard's own URL, to which its forms go.
func (p page) Home() string { return p.link(0, 0) }

// Longer is the URL of the same page with longer lists.
func (p page) Longer() string {
	const factor = 5
	return p.link(factor*cmp.Or(p.Controls.Rows, shownBans), 0)
}

// Older is the URL of the next page of bans and allowances.
func (p page) Older() string { return p.link(p.Controls.Rows, p.Controls.Page+1) }

func (p page) link(rows, page int) string {
	query := url.Values{}
	if p.Scope() != "" {
		query.Set("site", p.Site)
	}
	if rows > 0 {
		query.Set("rows", strconv.Itoa(rows))
	}
	if page > 0 {
		query.Set("page", strconv.Itoa(page))
	}
	return "?" + query.Encode()
}

// pageTable is a table with the page that it is on, since a template takes one value.
type pageTable struct {
	table
	Page page
}

// With pairs a table with the page.
func (p page) With(t table) pageTable { return pageTable{t, p} }

// Found is the bans and allowances that a search found, so that each can be ended from there.
func (p page) Found() table {
	found := listOf(slices.Concat(p.Controls.Answer.Bans, p.Controls.Answer.Allowances), shownBans, false)
	return fill(p.layout, table{ID: "found"}, found, func(r *row, ban *ledger.Ban) { r.ban(*ban) })
}
