package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/filestore"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func newService() *Service {
	return &Service{
		Ledger: ledger.New(100, slog.New(slog.DiscardHandler)), Now: func() time.Time { return noon },
		Began: func(*ledger.Ban) {}, Ended: func(*ledger.Ban) {},
		Edge:     func(netip.Addr) (string, bool) { return "", false },
		HostName: func(context.Context, netip.Addr) string { return "" },
		Gates: func(string) []Gate {
			return []Gate{{Actions: map[reason.Name]reason.Action{reason.Banned.Name(): reason.Block}}}
		},
	}
}

func TestUnbanPointsToAWiderBan(t *testing.T) {
	d := newService()
	if _, err := d.Add(t.Context(), ledger.Manual, BanRequest{Address: "203.0.113.0/24"}); err != nil {
		t.Fatal(err)
	}
	for address, site := range map[string]string{"203.0.113.7": "", "203.0.113.0/24": "a.test"} {
		if _, err := d.EndWithin(t.Context(), ledger.Manual, address, site); !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "203.0.113.0/24 on all sites") {
			t.Errorf("%s on %q: %v", address, site, err)
		}
	}
	if len(d.List(ledger.Manual, "")) != 1 {
		t.Error("the wider ban was lifted")
	}
}

func TestWhyKeepsSitesApart(t *testing.T) {
	d, from := newService(), netip.MustParsePrefix("203.0.113.7/32")
	d.Ledger.Record(&ledger.Refusal{ID: "AAAAAAA-000001", Site: "a.test", From: from, URL: "/secret", Name: "HeronBot", Reason: reason.Trapped.Name()})
	ban := ledger.Ban{BanKey: ledger.BanKey{Prefix: from, Origin: ledger.Automatic}, Requests: []ledger.Offence{{URL: "/secret"}}}
	if _, err := d.Ledger.AddAutomatic(ban, time.Hour, time.Hour, noon); err != nil {
		t.Fatal(err)
	}
	for _, query := range []string{"aaaaaaa-000001", "AAAAAAA-ZZZZZZ", "203.0.113.0/24", "heronbot"} {
		if answer := d.Why(query, "https://A.test/"); len(answer.Refusals) != 1 || len(answer.Bans) != 1 {
			t.Errorf("%s on its own site: %+v", query, answer)
		}
		for _, explanation := range d.Why(query, "b.test").Explanations() {
			if told := explanation.Title + strings.Join(explanation.Lines, ""); strings.Contains(told, "/secret") {
				t.Errorf("%s on another site tells: %s", query, told)
			}
		}
	}
}

func expectParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func told(answer Answer) (text string) {
	for _, explanation := range answer.Explanations() {
		text += explanation.Title + "\n" + strings.Join(explanation.Lines, "\n") + "\n"
	}
	return text
}

func TestASiteDoesNotSeeTheNoteOfTheWholeServer(t *testing.T) {
	s := newService()
	if _, err := s.Add(t.Context(), ledger.Manual, BanRequest{Address: "203.0.113.7", Reason: "scrapes b.test"}); err != nil {
		t.Fatal(err)
	}
	expectParts(t, told(s.Why("203.0.113.7", "")), "scrapes b.test")
	if text := told(s.Why("203.0.113.7", "a.test")); strings.Contains(text, "b.test") || !strings.Contains(text, "is banned") {
		t.Error(text)
	}
}

func TestWhyTakesLabelsAsPagesShowThem(t *testing.T) {
	const chrome = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
	s := newService()
	for n, r := range []*ledger.Refusal{
		{ID: "AAAAAAA-000001", Kind: "crawler", Name: "Googlebot", Proof: "refuted"},
		{ID: "BBBBBBB-000002", Kind: "crawler", Name: "Googlebot", Proof: "unknown"},
		{ID: "CCCCCCC-000003", Kind: "person", Agent: chrome},
		{ID: "DDDDDDD-000004", Kind: "crawler"},
	} {
		r.From = netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(n + 1)}), 32)
		s.Ledger.Record(r)
	}
	for label, want := range map[string]string{
		"Googlebot (forged)": "A", "googlebot (unchecked)": "B", "Googlebot": "BA", "Reference: BBBBBBB-000002": "B", "参照番号：ccccccc-000003。": "C",
		"Chrome 140 on Linux": "C", "Chrome 140 on Linux (disguised)": "C", "Chrome 140": "C", "a browser": "C", chrome: "C", "(no name)": "D",
		"192.0.2.4:51234": "D", "Address: 192.0.2.1.": "A", "Firefox 140 on Linux": "", "Bingbot (forged)": "", "": "",
	} {
		got := ""
		for _, r := range s.Why(label, "").Refusals {
			got += r.ID[:1]
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", label, got, want)
		}
	}
}

func TestAReferenceLetsInOnlyItsOwnClient(t *testing.T) {
	s := newService()
	s.Edge = func(addr netip.Addr) (string, bool) {
		if addr == netip.MustParseAddr("162.158.1.1") {
			return "Cloudflare", true
		}
		return "", false
	}
	for id, from := range map[string]string{"AAAAAAA-000001": "2001:db8::1/128", "BBBBBBB-000001": "192.0.2.0/24", "CCCCCCC-000001": "162.158.1.1/32"} {
		s.Ledger.Record(&ledger.Refusal{ID: id, Site: "a.test", From: netip.MustParsePrefix(from)})
	}
	for request, cause := range map[BanRequest]string{
		{Address: "BBBBBBB-000001"}:                 "caddy gatekeeper allow 192.0.2.0/24",
		{Address: "CCCCCCC-000001"}:                 "Cloudflare",
		{Address: "DDDDDDD-000001"}:                 "no recent refusal has",
		{Address: "AAAAAAA-000001", Site: "b.test"}: "no recent refusal on b.test",
		{Address: "partner"}:                        "nor a refusal's reference",
	} {
		if _, err := s.Add(t.Context(), ledger.Allowed, request); err == nil || !strings.Contains(err.Error(), cause) || len(s.List(ledger.Allowed, "")) > 0 {
			t.Errorf("%+v: got %v, want %q", request, err, cause)
		}
	}
	if made, err := s.Add(t.Context(), ledger.Allowed, BanRequest{Address: "Reference: AAAAAAA-ZZZZZZ", Site: "www.a.test"}); err != nil || made.Prefix.String() != "2001:db8::/64" {
		t.Errorf("%+v, %v", made, err)
	}
}

func TestEndEndsOneRecord(t *testing.T) {
	s := newService()
	var last *ledger.Ban
	for _, site := range []string{"a.test", ""} {
		ban, err := s.Add(t.Context(), ledger.Manual, BanRequest{Address: "203.0.113.7", Site: site})
		if err != nil {
			t.Fatal(err)
		}
		last = ban.Ban
	}
	if n := len(s.Within(ledger.Manual, last.Prefix, "")); n != 2 {
		t.Errorf("an unban would lift %d bans", n)
	}
	if _, err := s.End(t.Context(), last); err != nil || s.Ledger.Find(last.BanKey).Active(noon) {
		t.Fatal(err)
	}
	expectParts(t, strings.Join(Remaining(s.List(ledger.Manual, ""), last.Prefix), ""), "203.0.113.7 is banned on a.test", "unban 203.0.113.7 --site a.test")
	if ended, err := s.End(t.Context(), last); len(ended) > 0 || err != nil {
		t.Errorf("a second time: %v, %v", ended, err)
	}
}

func warningsOf(t *testing.T, s *Service, origin ledger.Origin, request BanRequest) string {
	t.Helper()
	outcome, err := s.Add(t.Context(), origin, request)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(outcome.Warnings, "\n")
}

func TestAWildcardIsNoSite(t *testing.T) {
	for _, origin := range []ledger.Origin{ledger.Manual, ledger.Allowed} {
		for _, site := range []string{"*.w.test", "https://*.W.test:8443", "a.*.test", "*"} {
			expectParts(t, warningsOf(t, newService(), origin, BanRequest{Address: "203.0.113.7", Site: site}), "binds nobody. Name one host, or leave out --site")
		}
	}
}

func TestAdviceToEndARecordSaysWhatElseEnds(t *testing.T) {
	for request, want := range map[BanRequest]string{
		{Address: "203.0.113.7", Site: "a.test"}:    "end it: caddy",
		{Address: "203.0.113.7"}:                    "end it, and any other of that address, even on a single site: caddy",
		{Address: "203.0.113.0/24", Site: "a.test"}: "end it, and any other within it: caddy",
		{Address: "203.0.113.0/24"}:                 "end it, and any other within it, even on a single site: caddy",
	} {
		s := newService()
		warningsOf(t, s, ledger.Manual, request)
		request.For = policy.Duration(time.Hour)
		expectParts(t, warningsOf(t, s, ledger.Manual, request), want)
	}
	s, wide := newService(), BanRequest{Address: "203.0.113.0/24"}
	warningsOf(t, s, ledger.Allowed, wide)
	remaining := warningsOf(t, s, ledger.Manual, wide)
	_, unban := s.EndWithin(t.Context(), ledger.Manual, "203.0.113.7", "")
	_, revoke := s.EndWithin(t.Context(), ledger.Allowed, "203.0.113.7", "")
	for _, advice := range []string{remaining, fmt.Sprint(unban), fmt.Sprint(revoke)} {
		expectParts(t, advice, "any other within it, even on a single site")
	}
}

func TestWhyAdvisesOnTheGateThatRefused(t *testing.T) {
	s, why := newService(), reason.Probing.Name()
	blocks := map[reason.Name]reason.Action{why: reason.Block}
	s.Gates = func(string) []Gate {
		return []Gate{{Observe: true, Actions: blocks}, {Actions: map[reason.Name]reason.Action{why: reason.Flag, reason.Banned.Name(): reason.Block}}, {Actions: blocks}}
	}
	s.Ledger.Record(&ledger.Refusal{ID: "AAAAAAA-000001", Site: "a.test", From: netip.MustParsePrefix("203.0.113.7/32"), Reason: why})
	if text := told(s.Why("203.0.113.7", "")); strings.Contains(text, "only observes") || !strings.Contains(text, "deny client_ip 203.0.113.7") {
		t.Error(text)
	}
}

func TestAnUnbanThatTheStoreMissesSaysThatItIsInForce(t *testing.T) {
	d := newService()
	if _, err := d.Add(t.Context(), ledger.Manual, BanRequest{Address: "203.0.113.7"}); err != nil {
		t.Fatal(err)
	}
	d.Ledger.Use(filestore.New(t.TempDir(), d.Now, slog.New(slog.DiscardHandler))) // a folder cannot be opened
	defer d.Ledger.Close()
	if ended, err := d.EndWithin(t.Context(), ledger.Manual, "203.0.113.7", ""); len(ended) != 1 || !errors.Is(err, ErrNotSaved) || !errors.Is(err, ErrNotLoaded) {
		t.Errorf("%d were ended: %v", len(ended), err)
	}
	if _, err := d.EndWithin(t.Context(), ledger.Manual, "203.0.113.7", ""); errors.Is(err, ErrNotSaved) || !errors.Is(err, ErrNotLoaded) {
		t.Errorf("with nothing to end: %v", err)
	}
}
