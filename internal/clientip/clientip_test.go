package clientip

import (
	"net/netip"
	"testing"
)

func TestParseRange(t *testing.T) {
	for in, want := range map[string]string{
		"203.0.113.7": "203.0.113.7/32", "203.0.113.7/24": "203.0.113.0/24", "::ffff:203.0.113.7": "203.0.113.7/32",
		"[2001:db8::1]": "2001:db8::/64", "2001:db8::1/128": "2001:db8::1/128", "::ffff:203.0.113.0/120": "203.0.113.0/24",
		"example.com": "invalid Prefix", "203.0.113.7/33": "invalid Prefix",
	} {
		if got, _ := ParseRange(in); got.String() != want {
			t.Errorf("%q: got %s, want %s", in, got, want)
		}
		if got, _ := ParseRange(" " + in + " "); got.String() != want {
			t.Errorf("%q between spaces: got %s, want %s", in, got, want)
		}
	}
}

func TestLocalJudgesTheWholeRange(t *testing.T) {
	for in, want := range map[string]bool{
		"10.0.0.0/8": true, "10.0.0.0/7": false, "192.168.0.0/15": false, "fc00::/7": true, "224.0.0.0/4": true, "0.0.0.0/0": false,
		"::/0": false, "::/64": true, "0.0.0.0/32": true, "100.64.0.0/10": true, "203.0.113.7/32": false,
	} {
		if got := Local(netip.MustParsePrefix(in)); got != want {
			t.Errorf("%s: got %v", in, got)
		}
	}
	for _, local := range localRanges {
		if Public(local.Addr()) || Public(Last(local)) {
			t.Errorf("%s holds a public address", local)
		}
	}
}
