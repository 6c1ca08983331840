package report

import (
	"encoding/json"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	tt "github.com/caddygatekeeper/caddy-gatekeeper/internal/tally/tallytest"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func written(t testing.TB, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func asJSON(t testing.TB, r *Report) string { return written(t, r.WriteJSON) }
func asText(t testing.TB, r *Report) string { return written(t, r.WriteText) }

func TestJSONRoundTrip(t *testing.T) {
	for _, fill := range []func(*tally.Tally){tt.BusyHour, func(*tally.Tally) {}} {
		counts := tally.New()
		fill(counts)
		r, back := alone(counts, ""), &Report{}
		if err := json.Unmarshal([]byte(asJSON(t, r)), back); err != nil {
			t.Fatal(err)
		}
		equal(t, "text", asText(t, back), asText(t, r))
		equal(t, "HTML", written(t, back.WriteHTML), written(t, r.WriteHTML))
		equal(t, "null", strings.Contains(asJSON(t, r), "null"), false)
	}
}

func TestAClientsTextStaysText(t *testing.T) {
	hostile := "<img src=x>\x1b[2J\u009b\u202e\xff\r\n" + strings.Repeat("w", 300)
	counts, host := tally.New(), site.New(hostile, nil)
	tt.Reader().Record(counts, 1)
	for _, v := range []*tt.Visit{tt.Reader(), tt.Bot(hostile, agent.Feed, verify.None), tt.Bot(hostile, agent.Search, verify.Refuted)} {
		v.UserAgent = hostile
		v.On(host).Asking("/"+hostile).Breaking(1, hostile).Record(counts, 1)
		v.Refused(reason.Trapped).Observed().Record(counts, 1)
	}
	ban := &ledger.Ban{BanKey: ledger.BanKey{Prefix: netip.MustParsePrefix("192.0.2.1/32"), Site: hostile}, Name: hostile}
	r := Of(counts, Query{Now: tt.Noon}, []*ledger.Ban{ban})
	r.Notes, r.Findings = append(r.Notes, hostile), []finding.Finding{{Site: hostile, Problem: hostile, Fix: hostile}}
	page := written(t, r.WriteHTML)
	for _, out := range []string{asText(t, r), asJSON(t, r), page} {
		if !utf8.ValidString(out) || strings.ContainsFunc(out, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) }) {
			t.Errorf("unprintable: %q", out)
		}
	}
	for _, markup := range []string{"<img", "<script", "<form", "http"} {
		equal(t, markup, strings.Contains(strings.Replace(page, "http-equiv", "", 1), markup), false)
	}
}

func TestTheTextFitsATerminal(t *testing.T) {
	counts := tally.New()
	tt.BusyHour(counts)
	tt.Googlebot().Taking(time.Second).Crawl(counts, "/tools/blame/%d", 200)
	for line := range strings.SplitSeq(asText(t, alone(counts, "")), "\n") {
		if utf8.RuneCountInString(line) > textWidth {
			t.Errorf("too long: %s", line)
		}
	}
}

func TestWhatWouldHaveBeenRefusedIsCalledSo(t *testing.T) {
	counts := tally.New()
	tt.Stranger("C4BOT").Refused(reason.Unidentified).Observed().Record(counts, 3)
	contains(t, asText(t, alone(counts, "")), "would have refused 3 (100%)", "Observing", "WOULD REFUSE")
	tt.Stranger("C4BOT").Refused(reason.Unidentified).Record(counts, 1)
	r := alone(counts, "")
	contains(t, asText(t, r), "refused 1 (25%), and would have refused 3 more", "REFUSED  WOULD REFUSE")
	r.Replay, r.Skipped = true, 2
	contains(t, asText(t, r), "would have refused 4", "2 log lines")
}

func TestTheTextBreaksNoName(t *testing.T) {
	const name, address = "SomeVeryLongPartnerIntegrationService-Production-EU", "2001:db8:1234:5678::/64"
	counts := tally.New()
	v := tt.Stranger(name).From("2001:db8:1234:5678::9").Asking("/a/trap/that/lies/far/down/the/tree/of/this/site").Refused(reason.Trapped)
	v.Record(counts, 1)
	v.Observed().Record(counts, 1)
	text := asText(t, alone(counts, ""))
	for _, whole := range []string{name, address, v.Target} {
		equal(t, whole+" in\n"+text, strings.Count(text, whole), strings.Count(text, whole[:11]))
	}
}

func TestTheAxisOfAPhoneTellsTheDays(t *testing.T) {
	for days := 1; days <= 40; days++ {
		counts := tally.NewReplay()
		tt.Reader().Record(counts, 1)
		tt.Reader().At(tt.Noon.AddDate(0, 0, days)).Record(counts, 1)
		ticks := alone(counts, "").layOut().Chart().FewTimes
		if len(ticks) < 2 || len(ticks) > 5 || !slices.ContainsFunc(ticks, func(k tick) bool { return !strings.Contains(k.Label, ":") }) {
			t.Errorf("%d days: %v", days, ticks)
		}
	}
}

func TestFixes(t *testing.T) {
	helper := func(name string) *tt.Visit { return tt.Bot(name, agent.Feed, verify.None).Refused(reason.Disallowed) }
	unlisted, homeless := helper("MyFeeds"), helper("MyFeeds")
	unlisted.Entry, homeless.Entry, homeless.Address = nil, nil, netip.Addr{}
	const googlebotOnly = "allow gatekeeper_bot name Googlebot verified"
	for v, want := range map[*tt.Visit]string{
		tt.Googlebot().Refused(reason.Disallowed):                                          googlebotOnly,
		tt.Bot("Googlebot", agent.Search, verify.Unknown).Refused(reason.Disallowed):       googlebotOnly,
		tt.Bot("Googlebot", agent.Search, verify.Unknown).Refused(reason.ProofUnavailable): "allow client_ip 203.0.113.9",
		helper("Tiny Tiny RSS"):                 `allow gatekeeper_bot name "Tiny Tiny RSS"`,
		helper("Feedly").Refused(reason.Banned): "allow client_ip 203.0.113.9",
		unlisted:                                "allow client_ip 203.0.113.9",
		homeless:                                "allow gatekeeper_bot name MyFeeds",
		helper("{$SECRET}"):                     "allow client_ip 203.0.113.9",
		helper("a\"\n}\nimport x"):              "allow client_ip 203.0.113.9",
		helper("a #b"):                          "allow client_ip 203.0.113.9",
		helper("a\n"):                           "allow client_ip 203.0.113.9",
		helper("verified"):                      "allow client_ip 203.0.113.9",
		tt.Reader().Refused(reason.Swarm).Observed():      "allow client_ip 198.51.100.77",
		tt.Reader().Refused(reason.Disallowed).Observed(): "allow client_ip 198.51.100.77",
	} {
		counts := tally.New()
		v.Record(counts, 1)
		equal(t, v.Name, alone(counts, "").MaybeWrong.Rows[0].Fix, want)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func alone(counts *tally.Tally, site string) *Report {
	return Of(counts, Query{Site: site, Now: tt.Noon.Add(30 * time.Minute)}, nil)
}
