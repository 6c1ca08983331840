package gate_test

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// capture is a real client's first request and ClientHello, as a server on loopback saw them.
type capture struct {
	Client  string // after a +, what it was altered by
	Claims  string // the name that a program was told to give
	Person  bool
	Headers map[string]string
	Hello   struct{ Ciphers, Extensions, Versions []uint16 }
}

func captures(t *testing.T, people bool) (found []capture) {
	content, err := os.ReadFile("testdata/handshakes.jsonl")
	must(t, err)
	for line := range bytes.Lines(content) {
		var c capture
		must(t, json.Unmarshal(line, &c))
		if c.Person == people {
			found = append(found, c)
		}
	}
	if len(found) == 0 {
		t.Fatal("no captures")
	}
	return found
}

// asks has the client ask for a disallowed page, on a server that nobody has visited.
func (c capture) asks(t *testing.T, want string) *visit.Visit {
	t.Helper()
	return newWorld(t, robots, policy.Options{}).expect(want, c.Headers["User-Agent"], stranger, "/private/a", func(v *visit.Visit) {
		for name, value := range c.Headers {
			v.Header.Set(name, value)
		}
		v.Handshake = visit.HandshakeOf(&tls.ClientHelloInfo{CipherSuites: c.Hello.Ciphers, Extensions: c.Hello.Extensions})
		if v.TLSVersion = tls.VersionTLS12; slices.Contains(c.Hello.Versions, tls.VersionTLS13) {
			v.TLSVersion = tls.VersionTLS13
		}
	})
}

func TestCapturedBrowsersGetIn(t *testing.T) {
	for _, c := range captures(t, true) {
		t.Run(c.Client, func(t *testing.T) {
			if !strings.Contains(c.Client, "+") {
				if v := c.asks(t, "served"); v.Disguise != visit.NoDisguise {
					t.Errorf("taken for disguised: %s", v.Disguise)
				}
				return
			}
			// Under another's name or behind TLS inspection, a browser cannot be told from a library.
			if v := c.asks(t, "disallowed"); v.Disguise.LacksMetadata() || v.Strike || !v.MayContinue || !v.Automatic {
				t.Errorf("disguise %q, strike %v, button %v, by itself %v", v.Disguise, v.Strike, v.MayContinue, v.Automatic)
			}
		})
	}
}

func TestCapturedProgramsAreStoppedButForFaithfulCopies(t *testing.T) {
	leftToConduct := []string{"curl_cffi as its own name", "curl_cffi as Chrome 156, with its headers", "chromium as Chrome 156"}
	for _, c := range captures(t, false) {
		name, want := c.Client+" as "+c.Claims, "disallowed"
		if slices.Contains(leftToConduct, name) {
			want = "served"
		}
		t.Run(name, func(t *testing.T) { c.asks(t, want) })
	}
}
