package complain

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

var noon = time.Date(2026, 3, 2, 13, 0, 0, 0, time.FixedZone("CET", 3600))

func refusal(second int, why reason.Reason) *ledger.Refusal {
	r := &ledger.Refusal{
		ID: fmt.Sprint("ID-", second), Time: noon.Add(time.Duration(second) * time.Second), Site: "blog.example",
		From: netip.PrefixFrom(culprit, 32), Method: "GET", URL: fmt.Sprint("/private/", second), Agent: "GreedyBot/1.0", Reason: why.Name(),
	}
	if why == reason.Disallowed {
		r.Rule, r.Line = "Disallow: /private/", 4
	}
	return r
}

func banFor(origin ledger.Origin, refusals ...*ledger.Refusal) *ledger.Ban {
	ban := &ledger.Ban{
		BanKey: ledger.BanKey{Prefix: clientip.Prefix(culprit), Site: "blog.example", Origin: origin},
		Since:  noon.Add(2 * time.Second), Until: noon.Add(time.Hour), Comment: "a private remark",
	}
	for _, r := range refusals {
		ban.Requests = append(ban.Requests, ledger.Offence{Time: r.Time.UTC(), URL: r.URL, Reason: r.Reason, Rule: r.Rule, Line: r.Line})
	}
	return ban
}

func draft(t *testing.T, addr netip.Addr, refusals []*ledger.Refusal, bans ...*ledger.Ban) string {
	t.Helper()
	note, err := Draft(addr, Contact{}, refusals, bans)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(note.String()), " ")
}

func TestAWholeNoteQuotesEachRequestOnce(t *testing.T) {
	forgotten, second, third := refusal(1, reason.Disallowed), refusal(2, reason.Disallowed), refusal(3, reason.Banned)
	note, err := Draft(culprit, Contact{Email: "abuse@net.example", Network: "EXAMPLE-NET"},
		[]*ledger.Refusal{third, second, second}, []*ledger.Ban{banFor(ledger.Automatic, forgotten, second)})
	if err != nil {
		t.Fatal(err)
	}
	const want = `To: abuse@net.example
Subject: Unwanted requests from 203.0.113.9 to blog.example

Hello,

I look after blog.example.
A client at 203.0.113.9, in your network (EXAMPLE-NET),
made at least 3 requests that broke my rules for automated clients
between 2026-03-02 12:00:01 UTC and 2026-03-02 12:00:03 UTC.

My server gave as its reasons:

  - This site's robots.txt disallows this URL for this client.
  - This address is banned.

It sent as its User-Agent:

  GreedyBot/1.0

This is what my server recorded:

  2026-03-02 12:00:01 UTC  https://blog.example/private/1
      refused with 403 (disallowed); robots.txt line 4: Disallow: /private/
  2026-03-02 12:00:02 UTC  GET https://blog.example/private/2
      refused with 403 (disallowed); robots.txt line 4: Disallow: /private/
  2026-03-02 12:00:03 UTC  GET https://blog.example/private/3
      refused with 403 (banned)

My server banned 203.0.113.9 on 2026-03-02 12:00:02 UTC,
until 2026-03-02 13:00:00 UTC.

Could you please pass this on to whoever runs the client, and ask them
to say who they are in its User-Agent and to follow robots.txt? It may
be a simple mistake on their side. I will gladly send more details if
that helps.

Thank you for your time.
`
	if diff := cmp.Diff(want, note.String()); diff != "" {
		t.Error(diff)
	}
}

func TestObservingClaimsNoRefusalAndNoBan(t *testing.T) {
	observed := refusal(2, reason.Disallowed)
	observed.Observed = true
	got := draft(t, culprit, []*ledger.Refusal{observed}, banFor(ledger.Observed, refusal(1, reason.Disallowed)))
	if strings.Count(got, "noted, not refused") != 2 || strings.Contains(got, "refused with") || strings.Contains(got, "banned") {
		t.Error(got)
	}
}

func TestABanThatWasOnlyObservedIsNotToldAsInForce(t *testing.T) {
	r := refusal(1, reason.Banned)
	r.Observed = true
	if got := draft(t, culprit, []*ledger.Refusal{r}); strings.Contains(got, "is banned") || !strings.Contains(got, "listed for a ban") {
		t.Error(got)
	}
}

func TestANoteGivesTheStatusThatWasSent(t *testing.T) {
	r := refusal(1, reason.Disallowed)
	r.Status = 429
	if got := draft(t, culprit, []*ledger.Refusal{r}); !strings.Contains(got, "refused with 429") {
		t.Error(got)
	}
}

func TestNobodyIsAccusedWithoutEvidence(t *testing.T) {
	neighbour, anonymized := refusal(1, reason.Disallowed), refusal(2, reason.Disallowed)
	neighbour.From, anonymized.From = netip.MustParsePrefix("203.0.113.10/32"), netip.MustParsePrefix("203.0.113.0/24")
	refusals := []*ledger.Refusal{neighbour, anonymized, refusal(3, reason.ProofUnavailable)}
	if _, err := Draft(culprit, Contact{}, refusals, []*ledger.Ban{banFor(ledger.Manual)}); !errors.Is(err, ErrNoEvidence) {
		t.Errorf("got %v", err)
	}
}

func TestIPv6NeighboursAreNamedEach(t *testing.T) {
	r := refusal(1, reason.TooFast)
	r.From = netip.MustParsePrefix("2001:db8::2/128")
	got := draft(t, netip.MustParseAddr("2001:db8::1"), []*ledger.Refusal{r})
	if !strings.Contains(got, "from 2001:db8::/64 to") || !strings.Contains(got, "2001:db8::2 GET https://blog.example/private/1 refused with 429") {
		t.Error(got)
	}
}

func TestALongRecordKeepsWhatEarnedTheBan(t *testing.T) {
	refusals := []*ledger.Refusal{refusal(0, reason.Disallowed)}
	for i := range 100 {
		refusals = append(refusals, refusal(i+1, reason.Banned))
	}
	got := draft(t, culprit, refusals)
	if strings.Count(got, "https://") != maxQuoted || !strings.Contains(got, "line 4") || !strings.Contains(got, "at least 101 requests") {
		t.Error(got)
	}
}

func FuzzDraft(f *testing.F) {
	f.Add("x\r\nBcc: b@net.example")
	f.Add("\x1b[2J\u202e\xff%s")
	f.Fuzz(func(t *testing.T, hostile string) {
		r := refusal(1, reason.Disallowed)
		r.Site, r.Method, r.URL, r.Agent, r.Rule = hostile, hostile, hostile, hostile, hostile
		note, err := Draft(culprit, Contact{hostile, hostile}, []*ledger.Refusal{r}, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range append(strings.Split(note.Body, "\n"), note.To, note.Subject) {
			if line != text.Printable(line) {
				t.Errorf("%q is not printable", line)
			}
		}
	})
}
