package verify

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/sigtest"
)

// signingWorld downloads over the real transport, from a signer on loopback.
func signingWorld(t *testing.T, changes ...func(*Options)) (*world, *sigtest.Signer, Methods) {
	s := sigtest.Start(t)
	w := newWorld(t, append(changes, func(o *Options) { o.transport = nil })...)
	return w, s, Methods{Name: "SignBot", CustomSignatureAgents: []string{s.URL()}}
}

func (w *world) signed(sign func(*http.Request, time.Time)) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "https://site.example/page", nil)
	sign(r, w.now())
	return r
}

func (w *world) wantSigner(r *http.Request, claimed, want *Crawler) {
	w.t.Helper()
	if got := w.Signer(w.t.Context(), r, claimed, w.now()); got != want {
		w.t.Fatalf("got signer %p, want %p", got, want)
	}
}

func TestASignatureNamesItsCrawler(t *testing.T) {
	w, s, m := signingWorld(t)
	first, second, stranger := w.Register(m), w.Register(m), w.Register(searchBot)
	w.wantSigner(w.signed(s.Sign), nil, first)
	w.wantSigner(w.signed(s.SignLegacy), nil, first)
	w.wantSigner(w.signed(s.Sign), second, second)
	w.wantSigner(w.signed(s.Sign), stranger, first)
	if s.Fetches() != 1 {
		t.Errorf("%d fetches", s.Fetches())
	}

	elsewhere, old := w.signed(s.Sign), w.signed(s.Sign)
	elsewhere.Host = "other.example"
	w.wantSigner(elsewhere, first, nil)
	w.pass(7 * time.Minute)
	w.wantSigner(old, first, nil)
}

func TestSignersThatCauseNoFetch(t *testing.T) {
	for name, change := range map[string]func(*Options, *Methods){
		"not registered":     func(_ *Options, m *Methods) { m.CustomSignatureAgents = nil },
		"at another path":    func(_ *Options, m *Methods) { m.CustomSignatureAgents[0] += "/keys" },
		"built in, but HTTP": func(_ *Options, m *Methods) { *m = Methods{SignatureAgents: m.CustomSignatureAgents} },
		"offline":            func(o *Options, _ *Methods) { o.Offline = true },
	} {
		t.Run(name, func(t *testing.T) {
			w, s, m := signingWorld(t)
			change(&w.opts, &m)
			w.restart()
			w.wantSigner(w.signed(s.Sign), w.Register(m), nil)
			if s.Fetches() != 0 {
				t.Errorf("%d fetches", s.Fetches())
			}
		})
	}
}

func TestBuiltInSignersCanBeSwitchedOff(t *testing.T) {
	w, s, m := signingWorld(t, func(o *Options) { o.NoCatalogDownloads = true })
	builtIn := w.Register(Methods{SignatureAgents: m.CustomSignatureAgents})
	w.wantSigner(w.signed(s.Sign), builtIn, w.Register(m))
}

func TestTheOwnersSignerDoesNotSwitchOnABuiltInOne(t *testing.T) {
	w, own, _ := signingWorld(t, func(o *Options) { o.NoCatalogDownloads = true })
	builtIn := sigtest.Start(t)
	c := w.Register(Methods{SignatureAgents: []string{builtIn.URL()}, CustomSignatureAgents: []string{own.URL()}})
	w.wantSigner(w.signed(own.Sign), c, c)
	w.wantSigner(w.signed(builtIn.Sign), c, nil)
	w.wantWarnings(0)
}

func TestUnknownKeysCauseFewFetches(t *testing.T) {
	w, s, m := signingWorld(t)
	c := w.Register(m)
	w.wantSigner(w.signed(s.Sign), nil, c)
	for range 50 {
		s.Rotate()
		w.wantSigner(w.signed(s.Sign), nil, nil)
	}
	w.pass(directoryFormat.missAge)
	w.wantSigner(w.signed(s.Sign), nil, c)
	if s.Fetches() != 2 {
		t.Errorf("%d fetches", s.Fetches())
	}
}

func TestKeysOutlastAFailedFetchAndARestart(t *testing.T) {
	w, s, m := signingWorld(t)
	c := w.Register(m)
	w.wantSigner(w.signed(s.Sign), nil, c)
	s.Fail(true)
	w.pass(day)
	w.restart()
	c = w.Register(m)
	w.wantSigner(w.signed(s.Sign), nil, c)
	w.wantWarnings(1)
	w.wantSigner(w.signed(s.Sign), nil, c)
}

func TestAKeyDirectoryMayNotRedirect(t *testing.T) {
	w, s, m := signingWorld(t)
	web := httptest.NewServer(http.RedirectHandler(s.URL()+"/.well-known/http-message-signatures-directory", http.StatusFound))
	defer web.Close()
	m.CustomSignatureAgents = []string{web.URL}
	r := w.signed(s.SignLegacy)
	r.Header.Set("Signature-Agent", `"`+web.URL+`"`)
	w.wantSigner(r, w.Register(m), nil)
	w.wantWarnings(1)
	if s.Fetches() != 0 {
		t.Error("the redirect was followed")
	}
}
