package complain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

var culprit = netip.MustParseAddr("203.0.113.9")

func abuseEntity(properties string) string {
	return `{"roles":["technical","abuse"],"vcardArray":["vcard",[["version",{},"text","4.0"],["fn",{},"text","Abuse Desk"],` + properties + `]]}`
}

func email(address string) string { return `["email",{},"text","` + address + `"]` }

func answerWith(entities string) string {
	return `{"name":"EXAMPLE-NET","entities":[` + entities + `]}`
}

func ask(t *testing.T, handler http.HandlerFunc) (Contact, error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	return FindContact(t.Context(), server.Client(), server.URL, culprit)
}

func saying(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func TestFindsTheAbuseMailbox(t *testing.T) {
	const want = "desk@net.example"
	right, wrong := abuseEntity(email(want)), abuseEntity(email("other@net.example"))
	for name, entities := range map[string]string{
		"at the top":             right,
		"under the registrant":   `{"roles":["registrant"],"vcardArray":["vcard",[` + email("ceo@net.example") + `]],"entities":[` + right + `]}`,
		"the nearest of two":     `{"entities":[` + wrong + `]},` + right,
		"after one with no mail": abuseEntity(`["tel",{},"text","1"]`) + "," + right,
		"marked by type":         abuseEntity(email("noc@net.example") + `,["email",{"type":"abuse"},"text","` + want + `"]`),
		"marked by types":        abuseEntity(email("noc@net.example") + `,["email",{"type":[{},"abuse"]},"text","` + want + `"]`),
		"marked by preference":   abuseEntity(email("noc@net.example") + `,["email",{"pref":"1"},"text","` + want + `"]`),
		"as a URI":               abuseEntity(email("mailto:" + want)),
		"beside malformed parts": `{"roles":"abuse","vcardArray":7},` + abuseEntity(`[],7,["email",1,2,3],`+email(want)),
	} {
		got, err := ask(t, saying(answerWith(entities)))
		if got != (Contact{want, "EXAMPLE-NET"}) || err != nil {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestOnlyOneBareMailboxIsTaken(t *testing.T) {
	for _, address := range []string{
		`a@net.example\r\nBcc: b@net.example`, `a@net.example,b@net.example`, `A <a@net.example>`, `<a@net.example>`,
		`a\u001b[2J@net.example`, `a\u202e@net.example`, `nobody`, strings.Repeat("a", 300) + "@net.example",
	} {
		got, err := ask(t, saying(answerWith(abuseEntity(email(address)))))
		if got != (Contact{Network: "EXAMPLE-NET"}) || !errors.Is(err, ErrNoContact) {
			t.Errorf("%s: got %+v, %v", address, got, err)
		}
	}
}

func TestFollowsTheRedirectToTheRegistry(t *testing.T) {
	registry := httptest.NewServer(saying(answerWith(abuseEntity(email("abuse@net.example")))))
	defer registry.Close()
	for addr, path := range map[string]string{"::ffff:203.0.113.9": "/rdap/ip/203.0.113.9", "2001:db8::1%eth0": "/rdap/ip/2001:db8::1"} {
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.RequestURI != path || !strings.HasPrefix(r.Header.Get("Accept"), "application/rdap+json") {
				t.Errorf("asked for %s with %v", r.RequestURI, r.Header)
			}
			http.Redirect(w, r, registry.URL+r.URL.Path, http.StatusFound)
		}))
		got, err := FindContact(t.Context(), front.Client(), front.URL+"/rdap/", netip.MustParseAddr(addr))
		front.Close()
		if got.Email != "abuse@net.example" || err != nil {
			t.Errorf("%s: got %+v, %v", addr, got, err)
		}
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"404 Not Found":         http.NotFound,
		"not RDAP: invalid":     saying("<html>"),
		"not RDAP: json":        saying("[]"),
		"larger than 1 MiB":     saying(strings.Repeat(" ", maxAnswer) + "{}"),
		"no abuse contact":      saying("{}"),
		"more than 5 redirects": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.Path, http.StatusFound) },
	} {
		if _, err := ask(t, handler); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := FindContact(t.Context(), http.DefaultClient, "no scheme", culprit); !strings.Contains(fmt.Sprint(err), "must be a URL") {
		t.Errorf("got %v", err)
	}
}

func TestHTTPSIsNotGivenUp(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer plain.Close()
	secure := httptest.NewTLSServer(http.RedirectHandler(plain.URL, http.StatusFound))
	defer secure.Close()
	if _, err := FindContact(t.Context(), secure.Client(), secure.URL, culprit); !strings.Contains(fmt.Sprint(err), "plain HTTP") {
		t.Errorf("got %v", err)
	}
}

func TestASilentServerCanBeLeft(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer server.Close()
	if _, err := FindContact(ctx, server.Client(), server.URL, culprit); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add(answerWith(abuseEntity(email("abuse@net.example"))))
	f.Add(`{"name":"a\r\nBcc: b\u001b[2J","entities":[` + abuseEntity(`["fn",{},"text","\u202e\n"],`+email("a@b")) + `]}`)
	f.Fuzz(func(t *testing.T, body string) {
		contact, _ := parseContact([]byte(body))
		for _, field := range []string{contact.Email, contact.Network} {
			if field != text.Printable(field) || len(field) > maxEmail {
				t.Errorf("%q is not one short, printable line", field)
			}
		}
	})
}
