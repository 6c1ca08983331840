package gate_test

import (
	"crypto/tls"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const (
	chrome58     = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/58.0.3029.110 Safari/537.36"
	firefox      = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
	safari       = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.3 Safari/605.1.15"
	firefoxOnIOS = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_7 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) FxiOS/148.1 Mobile/15E148 Safari/604.1"
	webView      = "Mozilla/5.0 (Linux; Android 14; Pixel 8; wv) AppleWebKit/537.36 (KHTML, like Gecko) Version/4.0 Chrome/140.0.0.0 Mobile Safari/537.36"
	lynx         = "Lynx/2.9.0 libwww-FM/2.14 SSL-MM/1.4.1 GNUTLS/3.8.3"
)

func shakes(traits visit.Handshake) detail {
	return func(v *visit.Visit) { v.Handshake, v.TLSVersion = visit.HandshakeSeen|traits, tls.VersionTLS13 }
}

func without(names ...string) detail {
	return func(v *visit.Visit) {
		for _, name := range names {
			v.Header.Del(name)
		}
	}
}

func TestLooks(t *testing.T) {
	openSSL, noMetadata := shakes(visit.NotInBrowsers), without("Sec-Fetch-Mode", "Sec-Fetch-Dest", "Sec-Fetch-Site")
	for name, c := range map[string]struct {
		want    visit.Disguise
		agent   string
		details []detail
	}{
		"Chrome":                        {"", chrome, []detail{shakes(visit.Grease), header("Sec-Ch-Ua", `"Chromium";v="140", "Not?A";v="8"`)}},
		"Chrome over HTTP/3":            {"", chrome, nil},
		"Firefox":                       {"", firefox, []detail{shakes(visit.RecordSizeLimit)}},
		"Safari":                        {"", safari, []detail{shakes(visit.Grease)}},
		"a video's range":               {"", chrome, []detail{header("Range", "bytes=0-"), header("Accept-Encoding", "identity")}},
		"a WebSocket":                   {"", chrome, []detail{noMetadata, openSSL, header("Upgrade", "WebSocket")}},
		"Safari's service worker":       {"", safari, []detail{noMetadata, header("Service-Worker", "script")}},
		"an app's web view":             {"", webView, []detail{openSSL, without("Accept-Language")}},
		"a text browser":                {"", lynx, []detail{noMetadata, openSSL}},
		"plain HTTP":                    {"", chrome, []detail{noMetadata, func(v *visit.Visit) { v.HTTPS = false }}},
		"a log without headers":         {"", chrome, []detail{noMetadata, func(v *visit.Visit) { v.Partial = true }}},
		"a trusted proxy's connection":  {"", chrome, []detail{proxied, openSSL, without("Accept-Language", "Accept-Encoding")}},
		"data behind TLS inspection":    {"", chrome, []detail{openSSL, loads("empty")}},
		"Safari's download link":        {"", safari, []detail{noMetadata, header("Referer", "https://site.test/a")}},
		"Safari 17 through a worker":    {"", safari, []detail{header("Sec-Fetch-Mode", "same-origin")}},
		"Firefox on an old iOS":         {"", firefoxOnIOS, []detail{noMetadata}},
		"no metadata":                   {visit.NoMetadata, chrome, []detail{noMetadata}},
		"Node's fetch":                  {visit.PartialMetadata, chrome, []detail{noMetadata, header("Sec-Fetch-Mode", "cors")}},
		"Node with copied headers":      {visit.PartialMetadata, chrome, []detail{header("Sec-Fetch-Mode", "cors")}},
		"OpenSSL as Chrome":             {visit.OtherHandshake, chrome, []detail{openSSL}},
		"OpenSSL as Safari":             {visit.OtherHandshake, safari, []detail{openSSL}},
		"Go as Chrome":                  {visit.OtherHandshake, chrome, []detail{shakes(0)}},
		"Go as Firefox":                 {visit.OtherHandshake, firefox, []detail{shakes(0)}},
		"a forged forwarding header":    {visit.OtherHandshake, chrome, []detail{openSSL, header("X-Forwarded-For", "198.51.100.9")}},
		"a logged handshake":            {visit.OtherHandshake, chrome, []detail{func(v *visit.Visit) { v.LoggedDisguise = visit.OtherHandshake }}},
		"an old name over TLS 1.3":      {visit.OldVersion, chrome58, []detail{noMetadata, shakes(visit.Grease)}},
		"another version's hints":       {visit.OtherClientHints, chrome, []detail{proxied, header("Sec-Ch-Ua", `"Chromium";v="121"`)}},
		"hints from Firefox":            {visit.OtherClientHints, firefox, []detail{header("Sec-Ch-Ua", `"Chromium";v="140"`)}},
		"any language":                  {visit.NoLanguages, chrome, []detail{header("Accept-Language", "*")}},
		"only the libraries' encodings": {visit.NoEncodings, chrome, []detail{header("Accept-Encoding", "gzip, deflate")}},
	} {
		t.Run(name, func(t *testing.T) {
			w, want := newWorld(t, robots, policy.Options{}), "disallowed"
			if c.want == visit.NoDisguise {
				want = "served"
			}
			v := w.expect(want, c.agent, stranger, "/private/a", append([]detail{clicks}, c.details...)...)
			if refused := want != "served"; v.Disguise != c.want || v.MayContinue != refused || v.Automatic != refused || v.Strike {
				t.Errorf("disguise %q, button %v, by itself %v, strike %v; want disguise %q", v.Disguise, v.MayContinue, v.Automatic, v.Strike, c.want)
			}
		})
	}
}

func TestWhatADisguiseIsStillServed(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	w.expect("flagged disguised", chrome, stranger, "/")
	w.expect("served", chrome, stranger, "/private/a", method("POST"))
	w.expect("served", chrome, stranger, "/private/a", holding(1))
	w.expect("served", chrome, stranger, "/private/feed.xml")
	w.configure(policy.Options{On: map[reason.Reason]reason.Action{reason.Disguised: reason.Off}})
	w.expect("served", chrome, stranger, "/private/a")
}

func TestThroughAProxyMissingMetadataCountsOnceSomeHasArrived(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	w.send(polite, "203.0.113.1", "/", clicks, proxied)
	w.send(chrome, "203.0.113.1", "/", clicks)
	w.expect("served", chrome, stranger, "/private/a", proxied)

	w.send(chrome, "203.0.113.1", "/", clicks, proxied)
	w.configure(policy.Options{})
	w.edit(robots)
	w.expect("disallowed", chrome, stranger, "/private/b", proxied)
	w.wait(25 * time.Hour)
	w.expect("served", chrome, stranger, "/private/c", proxied)
}

func TestLooksDoNotPressTheButtonForConduct(t *testing.T) {
	w := newWorld(t, robots, policy.Options{})
	challenged := owner(decide.Challenged)
	if w.expect("disallowed", chrome, stranger, "/private/a", challenged).Automatic {
		t.Error("the page would submit itself for a challenged browser")
	}
	w.configure(policy.Options{Swarm: policy.SwarmLimit{Always: true}})
	if w.expect("disallowed", chrome, stranger, "/private/a").Automatic {
		t.Error("the page would submit itself in a swarm")
	}
}
