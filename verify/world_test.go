package verify

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/dnstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	verified     = Result{Proof: Verified}
	refuted      = Result{Proof: Refuted}
	unavailable  = Result{Proof: Unknown, Failed: true}
	clientsFault = Result{Proof: Unknown, Failed: true, ClientsFault: true}
	unchecked    = Result{Proof: Unknown}
	unproven     = Result{Proof: None}

	searchBot = Methods{Name: "SearchBot", DNS: []string{"search.example"}, DNSComplete: true,
		KnownRanges: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}
)

// world is a Verifier with a clock, a resolver and a web of its own.
type world struct {
	*Verifier
	t       testing.TB
	opts    Options
	server  *dnstest.Server
	elapsed atomic.Int64

	mu       sync.Mutex
	log      strings.Builder
	pages    map[string]http.HandlerFunc // by path
	requests []*http.Request
	stored   map[string][]byte
	claims   map[string]time.Time
}

// newWorld sends every download, whatever its URL, to a loopback server. The
// timeout is so long that a test which waits for it hangs.
func newWorld(t testing.TB, changes ...func(*Options)) *world {
	w := &world{t: t, server: dnstest.Start(t),
		pages: map[string]http.HandlerFunc{}, stored: map[string][]byte{}, claims: map[string]time.Time{}}
	web := httptest.NewServer(w)
	t.Cleanup(web.Close)
	w.opts = Options{
		Resolvers: []string{w.server.Addr()}, Timeout: time.Hour, Now: w.now, Storage: w, Memory: w,
		Logger: slog.New(slog.NewTextHandler(w, nil)), transport: detour{web},
	}
	for _, change := range changes {
		change(&w.opts)
	}
	w.restart()
	t.Cleanup(func() { w.Close() })
	return w
}

func impatient(o *Options) { o.Timeout = 30 * time.Millisecond }

type detour struct{ to *httptest.Server }

func (d detour) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host = "http", d.to.Listener.Addr().String()
	return d.to.Client().Transport.RoundTrip(r)
}

func (w *world) restart() {
	if w.Verifier != nil {
		w.Close()
	}
	var err error
	if w.Verifier, err = New(w.opts); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) now() time.Time {
	return time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(w.elapsed.Load()))
}

// pass lets the background work end, and then moves the clock.
func (w *world) pass(d time.Duration) {
	w.settle()
	w.elapsed.Add(int64(d))
}

func (w *world) settle() { w.jobs.running.Wait() }

func (w *world) want(c *Crawler, ip string, want Result) {
	w.t.Helper()
	if got := c.Check(w.t.Context(), netip.MustParseAddr(ip), w.now()); got != want {
		_, steps := c.Explain(w.t.Context(), netip.MustParseAddr(ip), w.now())
		w.t.Fatalf("%s at %s: got %+v, want %+v\n%q", c.methods.Name, ip, got, want, steps)
	}
}

func (w *world) wantDownloads(want int) {
	w.t.Helper()
	w.settle()
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.requests) != want {
		w.t.Fatalf("got %d downloads, want %d", len(w.requests), want)
	}
}

func (w *world) wantWarnings(want int) {
	w.t.Helper()
	w.settle()
	if got := strings.Count(w.log.String(), "level=WARN"); got != want {
		w.t.Fatalf("got %d warnings, want %d:\n%s", got, want, &w.log)
	}
}

func (w *world) serve(path string, page http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pages[path] = page
}

func respond(body string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, body) }
}

func status(code int) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) { rw.WriteHeader(code) }
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func listBot(paths ...string) Methods {
	m := Methods{Name: "ListBot", ListsComplete: true}
	for _, path := range paths {
		m.Lists = append(m.Lists, List{URL: "https://lists.example" + path})
	}
	return m
}

// nth returns a different IPv6 address, in a different /64, for each n.
func nth(n int) netip.Addr {
	return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n), 15: 1})
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (w *world) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	w.requests = append(w.requests, r)
	page := w.pages[r.URL.Path]
	w.mu.Unlock()
	if page == nil {
		page = http.NotFound
	}
	page(rw, r)
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) Load(_ context.Context, key string) ([]byte, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stored[key] == nil {
		return nil, fs.ErrNotExist
	}
	return w.stored[key], nil
}

func (w *world) Store(_ context.Context, key string, value []byte) error {
	if !fs.ValidPath(key) || !strings.HasPrefix(key, "gatekeeper/") {
		return fmt.Errorf("unsafe key %q", key)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stored[key] = value
	return nil
}

func (w *world) Remember(claim string, until time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.claims[claim] = until
}

func (w *world) Recall(claim string, now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return now.Before(w.claims[claim])
}

func (w *world) Forget(claim string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.claims, claim)
}
