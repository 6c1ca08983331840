package clientip

import (
	"net/http"
	"net/netip"
	"testing"
)

func forwardedBy10(lines ...string) (string, bool) {
	header := http.Header{ForwardedFor: lines}
	addr, found := Forwarded(netip.MustParseAddr("10.0.0.1"), header, []string{"X-Real-IP", ForwardedFor}, netip.MustParsePrefix("10.0.0.0/8").Contains)
	return addr.String(), found
}

func TestForwarded(t *testing.T) {
	for list, want := range map[string]string{
		"192.0.2.1": "192.0.2.1", "192.0.2.9, 192.0.2.1": "192.0.2.1", "192.0.2.9,192.0.2.1:5000 , 10.0.0.2": "192.0.2.1",
		"[2001:db8::1]:443": "2001:db8::1", "::ffff:192.0.2.1, unix:,": "192.0.2.1", "192.0.2.9, unknown, 10.0.0.2": "10.0.0.2", "": "10.0.0.1",
	} {
		if got, found := forwardedBy10(list); got != want || found == (want[:3] == "10.") {
			t.Errorf("%q: got %s, %v; want %s", list, got, found, want)
		}
	}
}

func FuzzNothingLeftOfTheClientCounts(f *testing.F) {
	f.Add("192.0.2.9, 10.0.0.3")
	f.Fuzz(func(t *testing.T, forged string) {
		for _, lines := range [][]string{{forged + ", 192.0.2.1, 10.0.0.2"}, {forged, "192.0.2.1"}} {
			if got, _ := forwardedBy10(lines...); got != "192.0.2.1" {
				t.Errorf("%q: got %s", lines, got)
			}
		}
	})
}
