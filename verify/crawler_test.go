package verify

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestProofTable(t *testing.T) {
	const client = "192.0.2.1"
	// Each method is absent (""), or says "yes" or "no", or is "down". A "!" makes it complete.
	for _, tc := range []struct {
		name                   string
		table, list, list2, ns string
		owners, extends        bool
		want                   Result
	}{
		{name: "no method", want: unproven},
		{name: "in the table", table: "yes", ns: "no!", want: verified},
		{name: "outside a complete table", table: "no!", want: refuted},
		{name: "outside a partial table", table: "no", want: unproven},
		{name: "listed though DNS says no", list: "yes", ns: "no!", want: verified},
		{name: "listed while DNS is down", list: "yes", ns: "down!", want: verified},
		{name: "in DNS though not listed", list: "no!", ns: "yes", want: verified},
		{name: "in DNS while the list is down", list: "down!", ns: "yes", want: verified},
		{name: "a new address during a DNS outage", list: "no!", ns: "down!", want: unavailable},
		{name: "a new address while partial DNS is down", list: "no!", ns: "down", want: unavailable},
		{name: "a forgery while the list is down", list: "down!", ns: "no!", want: refuted},
		{name: "outside DNS while the owner's list is down", list: "down!", owners: true, ns: "no!", want: unavailable},
		{name: "outside DNS while a list that extends it is down", list: "down", extends: true, ns: "no!", want: unavailable},
		{name: "outside DNS and a list that extends it", list: "no", extends: true, ns: "no!", want: refuted},
		{name: "outside partial DNS while the list is down", list: "down!", ns: "no", want: unavailable},
		{name: "outside the table while the list is down", table: "no!", list: "down!", want: unavailable},
		{name: "outside the table while DNS is down", table: "no!", ns: "down!", want: unavailable},
		{name: "outside a complete list and partial DNS", list: "no!", ns: "no", want: refuted},
		{name: "outside partial methods", list: "no", ns: "no", want: unproven},
		{name: "a partial list is down", list: "down", want: unavailable},
		{name: "in the second list", list: "down!", list2: "yes", want: verified},
		{name: "the first of two lists is down", list: "down!", list2: "no", want: unavailable},
		{name: "the second of two lists is down", list: "no!", list2: "down", want: unavailable},
		{name: "outside both lists", list: "no!", list2: "no", want: refuted},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t)
			m := Methods{Name: "Bot", KnownRanges: searchBot.KnownRanges, ListsExtendDNS: tc.extends}
			var table, list, ns string
			table, m.AddressesComplete = strings.CutSuffix(tc.table, "!")
			list, m.ListsComplete = strings.CutSuffix(tc.list, "!")
			ns, m.DNSComplete = strings.CutSuffix(tc.ns, "!")
			ranges := map[string]string{"yes": "192.0.2.0/24", "no": "198.51.100.0/24"}
			if table != "" {
				m.Addresses = []netip.Prefix{netip.MustParsePrefix(ranges[table])}
			}
			for i, says := range []string{list, tc.list2} {
				if path := fmt.Sprint("/", i); says != "" {
					w.serve(path, respond(ranges[says]))
					m.Lists = append(m.Lists, List{URL: "https://lists.example" + path, Custom: tc.owners})
				}
			}
			if ns != "" {
				m.DNS = []string{"search.example"}
			}
			switch ns {
			case "yes":
				w.server.Host("a.search.example", client)
			case "down":
				w.server.Fail(client)
			}
			c := w.Register(m)
			w.want(c, client, tc.want)
			w.want(c, "::ffff:"+client, tc.want)
			if got, steps := c.Explain(t.Context(), netip.MustParseAddr(client), w.now()); got != tc.want || len(steps) == 0 {
				t.Errorf("Explain = %+v, %q", got, steps)
			}
		})
	}
}

func TestNoAddressToCheck(t *testing.T) {
	w := newWorld(t)
	if got := w.Register(searchBot).Check(t.Context(), netip.Addr{}, w.now()); got != unchecked {
		t.Errorf("with DNS: got %+v", got)
	}
	signs := w.Register(Methods{SignatureAgents: []string{"https://signer.example"}})
	if got := signs.Check(t.Context(), netip.Addr{}, w.now()); got != unproven {
		t.Errorf("with only a signature: got %+v", got)
	}
}

func TestOfflineUsesOnlyTables(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.Offline = true })
	m := listBot("/list")
	m.DNS, m.Addresses, m.AddressesComplete = searchBot.DNS, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, true
	c := w.Register(m)
	w.want(c, "192.0.2.1", verified)
	w.want(c, "198.51.100.1", unchecked)
	w.LoadEdges(t.Context(), w.now(), true)
	if got := w.ReverseDNS(t.Context(), nth(1), w.now()); got != Unknown || w.server.Queries() != 0 {
		t.Errorf("ReverseDNS = %v after %d queries", got, w.server.Queries())
	}
	w.wantDownloads(0)
}

func TestCloseEndsWorkAndLaterCallsAreUnknown(t *testing.T) {
	w := newWorld(t)
	w.server.Silence(true)
	w.serve("/list", hang)
	byDNS, byList := w.Register(searchBot), w.Register(listBot("/list"))
	byDNS.Check(ended(), nth(1), w.now())
	byList.Check(ended(), nth(1), w.now())
	w.Close()
	w.want(byDNS, "192.0.2.1", unavailable)
	w.want(byList, "192.0.2.1", unavailable)
	w.wantWarnings(0)
}

func TestExplainTellsWhatEachMethodFound(t *testing.T) {
	w := newWorld(t)
	w.serve("/list", respond("198.51.100.0/24"))
	w.server.PTR("192.0.2.1", `a\027[2J.search.example`)
	c := w.Register(Methods{
		Addresses: []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24")}, AddressesComplete: true,
		Lists: []List{{URL: "https://me:secret@lists.example/list?token=secret", Custom: true}}, ListsComplete: true,
		DNS: searchBot.DNS, DNSComplete: true,
	})
	w.want(c, "192.0.2.1", refuted)
	_, got := c.Explain(t.Context(), netip.MustParseAddr("192.0.2.1"), w.now())
	want := []Step{
		{"address table", "192.0.2.1 is not listed"},
		{"address list https://lists.example/list?token=", "192.0.2.1 is not listed (downloaded 2025-01-01 00:00:00 UTC)"},
		{"reverse DNS under search.example", `192.0.2.1 calls itself a\027[2J.search.example, which does not resolve back to it`},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestExplainTellsWhyALookUpFailed(t *testing.T) {
	w := newWorld(t)
	w.server.Host("a.search.example", genuine)
	c := w.Register(searchBot)
	w.want(c, genuine, verified)
	w.failEveryQuery()
	for ip, want := range map[string]string{forged: "SERVFAIL (2)", genuine: "SERVFAIL (2); but it was confirmed within the last 7 days"} {
		if _, steps := c.Explain(t.Context(), netip.MustParseAddr(ip), w.now()); len(steps) != 1 || !strings.HasSuffix(steps[0].Finding, want) {
			t.Errorf("%s: got %q", ip, steps)
		}
	}
}

func TestWarnsOnceWhenEveryClaimIsRefuted(t *testing.T) {
	w := newWorld(t)
	c := w.Register(Methods{Name: "Table Bot", Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, AddressesComplete: true})
	forge := func(claims int, apart time.Duration) {
		for range claims {
			w.want(c, "198.51.100.1", refuted)
			w.pass(apart)
		}
	}
	forge(100, time.Minute)
	w.want(c, "192.0.2.1", verified)
	forge(streakClaims-1, 2*time.Hour)
	w.wantWarnings(0)
	forge(100, time.Hour)
	w.wantWarnings(1)
	if !strings.Contains(w.log.String(), `crawler \"Table Bot\" { ... }`) {
		t.Errorf("the warning does not name the block: %s", &w.log)
	}
}

func TestProofAsText(t *testing.T) {
	for proof, name := range map[Proof]string{None: "none", Verified: "verified", Refuted: "refuted", Unknown: "unknown"} {
		var back Proof
		text, err := proof.MarshalText()
		if err != nil || string(text) != name || proof.String() != name || back.UnmarshalText(text) != nil || back != proof {
			t.Errorf("%s: got %q and %v, error %v", name, text, back, err)
		}
	}
	if new(Proof).UnmarshalText([]byte("maybe")) == nil {
		t.Error("an invalid name was accepted")
	}
}
