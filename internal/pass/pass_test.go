package pass

import (
	"net/netip"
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
	token := testKey.Issue(owner, noon)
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
		"a ticket as a pass":  {testKey.Ticket(owner, false, noon), testKey, owner, noon, false},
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
	home := testKey.Ticket(owner, true, noon)
	if valid, toHome := testKey.Redeem(home, owner, noon); !valid || !toHome {
		t.Errorf("fresh: %v, %v", valid, toHome)
	}
	if valid, toHome := testKey.Redeem(home, owner, noon.Add(ticketLife)); valid || !toHome {
		t.Errorf("stale: %v, %v", valid, toHome)
	}
	if valid, _ := testKey.Redeem(testKey.Issue(owner, noon), owner, noon); valid {
		t.Error("a pass buys another pass")
	}
}

func FuzzCheck(f *testing.F) {
	f.Add(issuedV1)
	f.Add(issuedV1[:20] + "\r\n" + issuedV1[22:])
	f.Fuzz(func(t *testing.T, token string) {
		if valid, _ := testKey.Redeem(token, owner, noon); valid || testKey.Check(token, owner, noon) != 0 && token != issuedV1 {
			t.Errorf("%q was not issued, and counts", token)
		}
	})
}
