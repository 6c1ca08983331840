package pass

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	noon    = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	testKey = &Key{1, 2, 3}
	owner   = Holder{"a.test", netip.MustParseAddr("2001:db8:1:1::1")}
)

// issuedV1 is a pass of format 1, issued to owner at noon. Later versions must honour it.
const issuedV1 = "AXAAAAAAcN3SwPgi6Dlrg6Ix9C6kSdGIeIa3kORiEQVc5yo0"

func TestOnlyTheHoldersFreshPassCounts(t *testing.T) {
	token := testKey.Issue(NewID(), owner, noon)
	for name, c := range map[string]struct {
		token  string
		key    *Key
		holder Holder
		at     time.Time
		good   bool
	}{
		"fresh":               {token, testKey, owner, noon.Add(Life - time.Second), true},
		"of format 1":         {issuedV1, testKey, owner, noon, true},
		"elsewhere in a /64":  {token, testKey, Holder{"a.test", netip.MustParseAddr("2001:db8:1:1::2")}, noon, true},
		"expired":             {token, testKey, owner, noon.Add(Life), false},
		"at another address":  {token, testKey, Holder{"a.test", netip.MustParseAddr("2001:db8:1:2::1")}, noon, false},
		"at no address":       {token, testKey, Holder{Site: "a.test"}, noon, false},
		"on another site":     {token, testKey, Holder{"b.test", owner.Address}, noon, false},
		"under another key":   {token, NewKey(), owner, noon, false},
		"a ticket as a pass":  {testKey.Seal(Ticket{Holder: owner}, noon), testKey, owner, noon, false},
		"with a byte missing": {token[1:], testKey, owner, noon, false},
	} {
		if good := c.key.Check(c.token, c.holder, c.at) != 0; good != c.good {
			t.Errorf("%s: counts %v, want %v", name, good, c.good)
		}
	}
	for i := range token {
		forged := []byte(token)
		if forged[i] = 'A'; token[i] == 'A' {
			forged[i] = 'B'
		}
		if testKey.Check(string(forged), owner, noon) != 0 {
			t.Errorf("a pass with character %d changed counts", i)
		}
	}
}

func TestTickets(t *testing.T) {
	for _, to := range []Holder{owner, {"a.test", netip.MustParseAddr("203.0.113.7")}, {Site: "a.test"}} {
		ticket := testKey.Seal(Ticket{to, Question{7, noon}}, noon)
		shownTo, ok := testKey.Redeem(ticket, to.Site, noon)
		if !ok || shownTo.Site != to.Site || shownTo.network() != to.network() || shownTo.Episode != 7 || !shownTo.Began.Equal(noon) || testKey.Check(testKey.Issue(1, shownTo.Holder, noon), to, noon) != 1 {
			t.Errorf("a ticket for %v is taken for one of %v (%v)", to, shownTo, ok)
		}
	}
	ticket := testKey.Seal(Ticket{Holder: owner}, noon)
	for name, c := range map[string]struct {
		key         *Key
		token, site string
		at          time.Time
	}{
		"stale":             {testKey, ticket, owner.Site, noon.Add(ticketLife)},
		"on another site":   {testKey, ticket, "b.test", noon},
		"under another key": {NewKey(), ticket, owner.Site, noon},
		"a pass":            {testKey, issuedV1, owner.Site, noon},
	} {
		if _, ok := c.key.Redeem(c.token, c.site, c.at); ok {
			t.Errorf("%s: it buys a pass", name)
		}
	}
}

func TestHeld(t *testing.T) {
	stale := testKey.Issue(1, owner, noon.Add(-Life))
	many := slices.Repeat([]string{issuedV1}, 20)
	for cookies, want := range map[string]int{
		"a=b; gatekeeper_pass=" + issuedV1:                                 1,
		"gatekeeper_pass=" + stale + ".junk." + issuedV1:                   1,
		"gatekeeper_pass=" + issuedV1 + "; gatekeeper_pass=" + issuedV1:    2,
		Cookie(many, true, false).String():                                 maxHeld,
		strings.Repeat("gatekeeper_pass="+strings.Join(many, ".")+"; ", 9): 2 * maxHeld,
		"other=" + issuedV1:                                                0,
	} {
		if got := Held(http.Header{"Cookie": {cookies}}, noon); !slices.Equal(got, many[:want]) {
			t.Errorf("%s: got %q, want %d passes", cookies, got, want)
		}
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(issuedV1)
	f.Add(issuedV1[:20] + "\r\n" + issuedV1[22:])
	f.Fuzz(func(t *testing.T, token string) {
		if _, valid := testKey.Redeem(token, owner.Site, noon); valid || testKey.Check(token, owner, noon) != 0 && token != issuedV1 {
			t.Errorf("%q was not issued, and counts", token)
		}
	})
}
