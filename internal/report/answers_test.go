package report

import (
	"context"
	"net/netip"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/exempt"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	tt "github.com/caddygatekeeper/caddy-gatekeeper/internal/tally/tallytest"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func TestDisguisedScrapersCountAsBots(t *testing.T) {
	counts := tally.New()
	tt.Reader().Record(counts, 1)
	tt.Reader().Disguised(visit.NoMetadata).Record(counts, 300)
	r := alone(counts, "")
	contains(t, asText(t, r), "Bots made >99% of 301 requests", "300 kB", "No person or wanted program was refused.", "posing as Firefox")
	equal(t, "the released fields", [...]int64{r.People, r.BotBytes, r.Timeline[len(r.Timeline)-6].People}, [...]int64{301, 0, 301})
	equal(t, "bots", r.AllBots, Traffic{300, 300_000})
}

func TestALikelyDisguiseIsABotUntilItHasAPass(t *testing.T) {
	counts, v := tally.New(), tt.Reader().Disguised(visit.OtherHandshake)
	v.Record(counts, 3)
	contains(t, asText(t, alone(counts, "")), "Bots made 100%")

	counts.Continued(&v.Visit, reason.Disallowed)
	v.Flagged(reason.Disguised).Passed, v.Blocked = true, false
	v.Record(counts, 3)
	contains(t, asText(t, alone(counts, "")), "Bots made 50%", "Continue was pressed 1 time.", "Who: Firefox")
}

func TestAScrapersEarlierPagesCountAsBots(t *testing.T) {
	counts := tally.New()
	tt.Reader().Record(counts, 250)
	caught := tt.Reader().At(tt.Noon.Add(20 * time.Minute)).Refused(reason.Scraping)
	caught.PagesBefore = 200
	caught.Record(counts, 1)
	equal(t, "disguised", alone(counts, "").Disguised.Requests, 201)
	// It may have taken them before the period began.
	caught.Record(counts, 1)
	equal(t, "at most all", alone(counts, "").Disguised.Requests, 252)
}

func TestWhoWasBothered(t *testing.T) {
	counts, webhook := tally.New(), tt.Stranger("PartnerSync").Asking("/hook?token=s3cret").Refused(reason.Heavy)
	webhook.Exemption = exempt.Credentials
	webhook.Record(counts, 2)
	tt.Stranger("").Asking("/jobs/export").Refused(reason.Unidentified).Record(counts, 4)
	tt.Bot("Googlebot", agent.Search, verify.Refuted).Refused(reason.Spoofed).Record(counts, 9)
	for n := range 100 {
		v := tt.Reader().Refused(reason.Banned)
		v.Address = tt.NthAddress(n)
		v.Record(counts, 5)
	}
	r := alone(counts, "")
	text := asText(t, r)
	contains(t, text, "refused 500 requests from readers and 2 requests from wanted programs", "PartnerSync (heavy)", "(no name) (unidentified)",
		"/jobs/export", "/hook?token=", "And 82 more.")
	equal(t, "a query's value", strings.Contains(text+asJSON(t, r), "s3cret"), false)
	equal(t, "longer lists", len(Of(counts, Query{Now: tt.Noon, Rows: 1000}, nil).MaybeWrong.Rows), 102)

	r.Replay = true
	contains(t, asText(t, r), "would have refused 500 requests from readers")
}

func TestFindingsComeFirstAndNothingUnseenIsDenied(t *testing.T) {
	source := Source{Tally: tally.New(), Ledger: tt.NewLedger(), Findings: func(context.Context, string) []finding.Finding {
		return []finding.Finding{
			{Code: finding.Lint, Problem: "A typo."}, {Code: finding.NoRules, Site: "blog.example", Problem: "No robots.txt.", Fix: "Write one."},
			{Code: finding.FailingList, Problem: "https://lists.example/s3cret fails."},
		}
	}}
	tt.Reader().Record(source.Tally, 1)
	r, err := source.Report(t.Context(), Query{Now: tt.Noon})
	equal(t, "error", err, nil)
	equal(t, "blind", r.Blind, Blind{Rules: true, Forgeries: true})
	for _, out := range []string{asText(t, r), written(t, r.WriteHTML)} {
		contains(t, out, "Could not be seen, in some or all of this traffic: forged names, breaches of robots.txt.", "s3cret")
		if !regexp.MustCompile(`(?s)blog.example: No robots.txt.*Write.*one.*A typo.*Bots made`).MatchString(out) {
			t.Errorf("out of order:\n%s", out)
		}
	}
	r, _ = source.Report(t.Context(), Query{Now: tt.Noon, Site: "blog.example"})
	equal(t, "a customer sees the server's URL", strings.Contains(asJSON(t, r), "s3cret"), false)
}

func TestAHeavyHitterHasItsNamesURLsAndHost(t *testing.T) {
	var lookUps atomic.Int32
	source := Source{Tally: tally.New(), Ledger: tt.NewLedger(), ReverseDNS: func(_ context.Context, addr netip.Addr) string {
		lookUps.Add(1)
		return "host-of-" + addr.String()
	}}
	for i, name := range []string{"One", "Two", "Three", "Four"} {
		tt.Stranger(name).From("2001:db8::9").Asking("/"+name).Record(source.Tally, i+1)
	}
	source.Tally.SetAnonymize(true)
	tt.Reader().Disguised(visit.NoMetadata).Record(source.Tally, 1)
	r, _ := source.Report(t.Context(), Query{Now: tt.Noon})
	contains(t, asText(t, r), "As Three (3), Two (2), One (1), other names (4)", "/One  /Two  /Three", "host-of-2001:db8::9")
	equal(t, "look-ups, of which the anonymized address has none", lookUps.Load(), 1)
}

func TestParseSince(t *testing.T) {
	for since, want := range map[string]time.Duration{
		"90m": 90 * time.Minute, "2d": 48 * time.Hour, "2026-03-10": 12 * time.Hour, "2026-03-10 11:30": 30 * time.Minute,
		"2026-03-10T12:00:00+02:00": 2 * time.Hour, "2026-03-10 11:00:00 UTC": time.Hour,
		"": 0, "-1h": 0, "7": 0, "2026-03-11": 0, "03/04/2026": 0,
	} {
		got, err := ParseSince(since, tt.Noon)
		if (err != nil) != (want == 0) || err == nil && tt.Noon.Sub(got) != want {
			t.Errorf("%q: %v, %v", since, got, err)
		}
	}
}

func FuzzParseSince(f *testing.F) {
	f.Add("2d")
	f.Add("2026-03-10 11:30")
	f.Fuzz(func(t *testing.T, s string) {
		if since, err := ParseSince(s, tt.Noon); err == nil && since.After(tt.Noon) {
			t.Errorf("%q is %v", s, since)
		}
	})
}
