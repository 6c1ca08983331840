package dashboard

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	tt "github.com/caddygatekeeper/caddy-gatekeeper/internal/tally/tallytest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

var noon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC)

type client struct {
	*testing.T
	Dashboard
}

func newClient(t *testing.T) *client {
	l := ledger.New(64, slog.New(slog.DiscardHandler))
	service := &admin.Service{
		Ledger: l, Now: func() time.Time { return noon },
		Began: func(*ledger.Ban) {}, Ended: func(*ledger.Ban) {},
		Edge:     func(netip.Addr) (string, bool) { return "", false },
		HostName: func(context.Context, netip.Addr) string { return "" },
		Gates: func(string) []admin.Gate {
			return []admin.Gate{{Actions: map[reason.Name]reason.Action{reason.Banned.Name(): reason.Block}}}
		},
	}
	return &client{t, Dashboard{Source: &report.Source{Tally: tally.New(), Ledger: l}, Admin: service}}
}

// ask sends a POST if there is a form.
func (o *client) ask(status int, query, form string, header ...string) *httptest.ResponseRecorder {
	o.Helper()
	r := httptest.NewRequest(http.MethodGet, "http://blog.example/"+query, strings.NewReader(form))
	if form != "" {
		r.Method = http.MethodPost
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if header != nil {
		r.Header.Set(header[0], header[1])
	}
	w := httptest.NewRecorder()
	if o.Serve(w, r, "blog.example", netip.MustParseAddr("198.51.100.1")); w.Code != status {
		o.Fatalf("%s %s: got status %d, want %d", query, form, w.Code, status)
	}
	return w
}

func (o *client) shows(query, part string, want bool) {
	o.Helper()
	if page := o.ask(http.StatusOK, query, "").Body.String(); strings.Contains(page, part) != want {
		o.Errorf("%s shows %q: %t", query, part, !want)
	}
}

func (o *client) hasBans(want string) {
	o.Helper()
	var keys []string
	for _, ban := range o.Admin.List(ledger.Manual, "") {
		keys = append(keys, strings.TrimSpace(ban.String()))
	}
	if got := strings.Join(keys, ", "); got != want {
		o.Errorf("bans: got %q, want %q", got, want)
	}
}

func (o *client) earn(address, site string, since time.Time) {
	key := ledger.BanKey{Prefix: netip.MustParsePrefix(address + "/32"), Site: site, Origin: ledger.Automatic}
	if _, err := o.Admin.Ledger.AddAutomatic(ledger.Ban{BanKey: key, Person: true, Reason: reason.Trapped.Name()}, time.Hour, time.Hour, since); err != nil {
		o.Fatal(err)
	}
}

// post sends a form that must succeed, and returns where it leads.
func (o *client) post(form string) string {
	o.Helper()
	next := o.ask(http.StatusSeeOther, "", form).Header().Get("Location")
	if next[0] != '?' {
		o.Errorf("redirected to %s", next)
	}
	return next
}

func (o *client) notice(query, want string) {
	o.Helper()
	_, notice, _ := strings.Cut(o.ask(http.StatusOK, query, "").Body.String(), `id="message"`)
	if notice, _, _ = strings.Cut(notice, "</div>"); !strings.Contains(notice, want) {
		o.Errorf("%s: %q is missing from %s", query, want, notice)
	}
}

func TestTheNoticeTellsWhatHoldsNow(t *testing.T) {
	o := newClient(t)
	banned := o.post("action=ban&address=192.0.2.7&reason=rude")
	o.hasBans("192.0.2.7/32 manual blog.example")
	o.notice(banned, "192.0.2.7 is banned on blog.example")
	o.shows("?q=192.0.2.7", "banned by hand", true)
	o.notice(o.post("action=ban&address=192.0.2.7&for=24h"), "until it is lifted")
	o.shows("", "rude", true)

	o.post("action=ban&address=192.0.2.0/24")
	lifted := o.post("action=unban&address=192.0.2.7")
	o.notice(lifted, "192.0.2.0/24 is banned")
	o.notice(banned, "not in force now")
	o.post("action=unban&address=192.0.2.0/24")
	o.notice(lifted, "No ban on 192.0.2.7 is in force now.")
	o.hasBans("")
}

func TestABanOfOneIPv6AddressIsToldAsMadeAndCanBeLifted(t *testing.T) {
	o := newClient(t)
	o.notice(o.post("action=ban&address=2001:db8::1/128"), "2001:db8::1 is banned")
	o.post(fmt.Sprint("action=unban&address=2001:db8::1&on=blog.example&since=", noon.UnixNano()))
	o.hasBans("")
}

func TestGraveChangesAreAskedAboutFirst(t *testing.T) {
	for form, concern := range map[string]string{
		"action=ban&address=203.0.113.9/2": "192.0.0.0/2", "action=ban&address=0.0.0.0/0": "huge", "action=ban&address=198.51.100.1": "locks you out",
		"action=allow&address=::/0": "huge", "action=unban&address=192.0.2.0/24": "192.0.2.7 is banned",
	} {
		o := newClient(t)
		o.post("action=ban&address=192.0.2.7")
		if page := o.ask(http.StatusOK, "", form).Body.String(); !strings.Contains(page, concern) || !strings.Contains(page, `id="confirm"`) {
			t.Errorf("%s: nothing is asked about %q", form, concern)
		}
		o.hasBans("192.0.2.7/32 manual blog.example")
		o.post(form + "&confirmed=yes")
		if n := len(o.Admin.List(ledger.Manual, "")) + len(o.Admin.List(ledger.Allowed, "")); n == 1 {
			t.Errorf("%s changed nothing", form)
		}
	}
}

func TestARowsButtonLiftsThatBanAlone(t *testing.T) {
	o := newClient(t)
	o.post("action=ban&address=192.0.2.7")
	o.AllSites = true
	o.post("action=ban&address=192.0.2.7")
	o.notice(o.post(fmt.Sprint("action=unban&address=192.0.2.7&on=&since=", noon.UnixNano())), "blog.example")
	o.hasBans("192.0.2.7/32 manual blog.example")
}

func TestASecondClickOnUnbanIsNoError(t *testing.T) {
	o := newClient(t)
	o.post("action=ban&address=192.0.2.7")
	for range 2 {
		o.notice(o.post(fmt.Sprint("action=unban&address=192.0.2.7&on=blog.example&since=", noon.UnixNano())), "No ban on 192.0.2.7 is in force now.")
	}
}

func TestASitesPageSaysHowToEndABanOfAllSites(t *testing.T) {
	o := newClient(t)
	o.earn("192.0.2.2", "", noon)
	o.shows("", "caddy gatekeeper unban 192.0.2.2", true)
	form := fmt.Sprint("action=unban&address=192.0.2.2&on=&since=", noon.UnixNano())
	o.notice(o.post(form), "Still in force")
	o.AllSites = true
	o.shows("?site=blog.example", ">Unban<", true)
	o.ask(http.StatusSeeOther, "?site=blog.example", form)
	o.hasBans("")
}

func TestLetInIsOfferedOnlyForARowOfOneAddress(t *testing.T) {
	o, feedly := newClient(t), tt.Bot("Feedly", agent.Feed, verify.None).Refused(reason.Disallowed)
	feedly.Record(o.Source.Tally, 2)
	o.shows("", `"Let in 203.0.113.9"`, true)
	feedly.From("203.0.113.10").Record(o.Source.Tally, 1)
	o.shows("", `"Let in 203.0.113.`, false)
	o.post("action=allow&address=203.0.113.9")
	o.shows("", `badge good">let in`, false)
}

func TestEveryBanIsOnSomePage(t *testing.T) {
	o, seen := newClient(t), map[string]bool{}
	for i := range 120 {
		o.post(fmt.Sprint("action=ban&address=192.0.2.", i))
	}
	for next := []string{"", ""}; next != nil; {
		page := o.ask(http.StatusOK, next[1], "").Body.String()
		for _, button := range regexp.MustCompile(`"Unban [\d.]+"`).FindAllString(page, -1) {
			seen[button] = true
		}
		next = regexp.MustCompile(`rel="next" href="([^"#]+)`).FindStringSubmatch(page)
	}
	if len(seen) != 120 {
		t.Errorf("%d bans can be lifted", len(seen))
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	o := newClient(t)
	for _, form := range []string{
		"action=ban&address=<img>", "action=ban&address=192.0.2.7&for=soon", "action=unban&address=192.0.2.7", "action=dance",
		"action=ban&address=192.0.2.7&reason=" + strings.Repeat("x", maxForm),
	} {
		if strings.Contains(o.ask(http.StatusBadRequest, "", form).Body.String(), "<img>") {
			t.Error("the input came back as markup")
		}
	}
	o.shows("?action=ban&address=192.0.2.7", "Banned", false)
	o.shows("?done=ban&address=call+us&q=<img>", "call us", false)
	o.shows("?q=<img>", "<img>", false)
	o.hasBans("")
}

func TestCrossSiteFormsAreRefused(t *testing.T) {
	o := newClient(t)
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://shop.example"}, {"Origin", "null"}} {
		o.ask(http.StatusForbidden, "", "action=ban&address=192.0.2.7", header...)
	}
	o.hasBans("")
}

func TestOtherSitesNeedAllSites(t *testing.T) {
	o := newClient(t)
	o.Source.Tally.Record(&visit.Visit{Request: visit.Request{Time: noon, Site: site.New("shop.example", nil)}})
	o.earn("192.0.2.1", "shop.example", noon)
	o.earn("192.0.2.2", "", noon)
	o.shows("?site=shop.example&q=192.0.2.0/24", "shop.example", false)
	o.shows("", ">Unban<", false)
	o.shows("?done=unban&address=192.0.2.1&on=shop.example", "shop.example", false)
	o.ask(http.StatusBadRequest, "?site=shop.example", "action=unban&address=192.0.2.0/24&on=shop.example")

	o.AllSites = true
	o.shows("?site=shop.example", "of 1 request.", true)
	o.ask(http.StatusSeeOther, "", "action=unban&address=192.0.2.1&on=shop.example")
	o.hasBans("192.0.2.2/32 automatic")
}

func TestATruncatedBanIsLiftedAlone(t *testing.T) {
	o, since := newClient(t), noon.Add(-time.Minute)
	o.Source.Tally.SetAnonymize(true)
	o.earn("192.0.2.71", "blog.example", since)
	o.earn("192.0.2.72", "blog.example", noon)
	o.shows("?q=192.0.2.0/24", "192.0.2.7", false)
	o.shows("", fmt.Sprint(since.UnixNano()), true)
	o.ask(http.StatusSeeOther, "", fmt.Sprint("action=unban&address=192.0.2.0/24&since=", since.UnixNano()))
	o.hasBans("192.0.2.72/32 automatic blog.example")
}

func TestThePolicyAdmitsThePagesOwnStyleAndScript(t *testing.T) {
	w := newClient(t).ask(http.StatusOK, "", "")
	policy := w.Header().Get("Content-Security-Policy")
	inline := regexp.MustCompile(`(?s)<(?:style|script)>(.*?)</`).FindAllStringSubmatch(w.Body.String(), -1)
	for _, match := range inline {
		if sum := sha256.Sum256([]byte(match[1])); !strings.Contains(policy, base64.StdEncoding.EncodeToString(sum[:])) {
			t.Errorf("%.30q is not in %s", match[1], policy)
		}
	}
	if len(inline) != 2 || !strings.Contains(policy, "frame-ancestors 'none'") || w.Header().Get("Cache-Control") != "no-store" {
		t.Errorf("%d inline parts, with %v", len(inline), w.Header())
	}
}
