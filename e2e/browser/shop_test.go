package browser

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"html"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

const (
	shopRobots = "User-agent: *\nDisallow: /private/\nDisallow: /trap/\nDisallow: /api/\n"

	article = `<!doctype html><title>An article</title><link rel="stylesheet" href="/private/style.css"><h1>An article</h1>
<p><a id="next" href="/private/next">Next</a> <a id="trap" href="/trap/a">Trap</a> <a id="file" href="/private/report.zip">Download</a>
<a id="save" href="/private/saved.zip" download>Save</a>
<img src="/private/picture.svg" alt=""><iframe src="/private/frame.txt"></iframe>
<form method="post" action="/private/form"><button id="send">Send</button></form>
<noscript>Scripts are off</noscript><script>fetch("/private/data.txt")</script>`

	// lure makes a browser fetch a trap in each way that a page can.
	lure = `<!doctype html><h1>Bait</h1><link rel="prefetch" href="/trap/prefetch"><img src="/trap/image" alt="">
<iframe src="/trap/frame"></iframe><script>fetch("/trap/fetch")</script>
<script type="speculationrules">{"prefetch":[{"urls":["/trap/speculation"]}]}</script>`

	// app shows what its source answers. The query names that, and perhaps a service worker.
	app = `<!doctype html><title>An app</title><link rel="stylesheet" href="/style.css"><h1>An app</h1><script>
const query = new URLSearchParams(location.search), source = query.get("source") || "/api/data";
const show = text => document.body.append(" [" + text + "]");
if (query.has("worker")) navigator.serviceWorker.register(query.get("worker")).then(() => navigator.serviceWorker.ready).then(() => show("installed"));
if (navigator.serviceWorker?.controller) show("controlled");
if (source.startsWith("ws")) Object.assign(new WebSocket(source), {onmessage: e => show(e.data), onerror: () => show("failed")});
else fetch(source).then(r => r.text()).then(show, () => show("failed"));
</script>`

	// cachingWorker answers every navigation itself, so the server never sees one.
	cachingWorker = `oninstall = e => e.waitUntil(caches.open("shell").then(c => c.add("/app")));
onfetch = e => { if (e.request.mode == "navigate") e.respondWith(caches.match("/app")) };`
	relayingWorker = `onfetch = e => e.respondWith(fetch(e.request));`

	player = `<!doctype html><h1>A player</h1><video src="/film.wav" preload="auto" onloadedmetadata="document.body.append('[loaded]')"></video>`
)

// silence is a second of sound, which a video element plays as it would a film.
func silence() []byte {
	const rate = 8000
	header, _ := binary.Append(nil, binary.LittleEndian, []uint32{16, 1<<16 | 1, rate, rate, 8<<16 | 1})
	size := func(n uint32) string { return string(binary.LittleEndian.AppendUint32(nil, n)) }
	return []byte("RIFF" + size(36+rate) + "WAVEfmt " + string(header) + "data" + size(rate) + strings.Repeat("\x80", rate))
}

// startShop starts the site behind the gate, and returns its address.
func startShop(t *testing.T, robots string) string {
	mux := http.NewServeMux()
	for path, file := range map[string]struct{ kind, body string }{
		"/robots.txt": {"text/plain", robots}, "/bait": {"text/html", lure}, "/app": {"text/html", app}, "/player": {"text/html", player},
		"/caching.js": {"text/javascript", cachingWorker}, "/relaying.js": {"text/javascript", relayingWorker},
		"/style.css": {"text/css", "h1{color:green}"}, "/api/data": {"application/json", `"the data"`},
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", file.kind)
			w.Header().Set("Cache-Control", "no-cache")
			w.Header().Set("Access-Control-Allow-Origin", "*")
			fmt.Fprint(w, file.body)
		})
	}
	mux.Handle("/api/socket", websocket.Handler(func(conn *websocket.Conn) {
		fmt.Fprint(conn, `"the data"`)
		_, _ = io.Copy(io.Discard, conn)
	}))
	mux.HandleFunc("/film.wav", func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "film.wav", time.Time{}, bytes.NewReader(silence()))
	})
	mux.HandleFunc("/private/redirect", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.FormValue("to"), http.StatusFound) })
	mux.HandleFunc("/embed", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><iframe src="%s" style="position:fixed;inset:0;width:100%%;height:100%%;border:0"></iframe>`, html.EscapeString(r.FormValue("url")))
	})
	mux.HandleFunc("/link", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><a href="%s">A link</a>`, html.EscapeString(r.FormValue("url")))
	})
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, pattern := mux.Handler(r); {
		case pattern != "" && !strings.HasPrefix(r.URL.Path, "//"):
			mux.ServeHTTP(w, r)
		case strings.HasSuffix(r.URL.Path, ".zip"), r.URL.Path == "/private/report":
			w.Header().Set("Content-Disposition", "attachment; filename="+strings.TrimSuffix(filepath.Base(r.URL.Path), ".zip")+".zip")
			fmt.Fprint(w, "PK\x03\x04 the file")
		case filepath.Ext(r.URL.Path) == "":
			fmt.Fprint(w, article)
		}
	}))
}

// serve starts a site, and returns its address.
func serve(t *testing.T, site http.Handler) string {
	origin := httptest.NewServer(site)
	t.Cleanup(origin.Close)
	return origin.Listener.Addr().String()
}

// trip is a reader's visit to the shop, in one tab.
type trip struct {
	*browser
	t     *testing.T
	caddy *gt.Caddy
	host  string
	url   string

	mu          sync.Mutex
	addresses   []string // the reader's, used in turn for each navigation or press
	navigations int
	presses     int
	refusals    []string // path and reason
}

// visitShop puts a gate with these options before the shop, and a trusted proxy before that, which tells it the reader's address.
func visitShop(t *testing.T, b *browser, options string, directives ...string) *trip {
	v := &trip{browser: b, t: t, host: b.newDomain(), addresses: []string{reader}}
	v.url = "https://" + v.host
	v.caddy = gt.Start(t, gt.Setup{Caddyfile: fmt.Sprintf("http:// {\ngatekeeper {\n%s\n}\n%s\nreverse_proxy %s\n}",
		options, strings.Join(directives, "\n"), startShop(t, shopRobots))})
	proxy := gt.Front(&httputil.ReverseProxy{Rewrite: v.forward, ModifyResponse: v.note, ErrorHandler: func(http.ResponseWriter, *http.Request, error) {}})
	plain, secure := httptest.NewServer(proxy), httptest.NewUnstartedServer(proxy)
	secure.Config.ErrorLog = quiet
	secure.StartTLS()
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	b.connect(v.host, func(port uint16) (net.Conn, error) {
		if port == 80 {
			return net.Dial("tcp", plain.Listener.Addr().String())
		}
		return net.Dial("tcp", secure.Listener.Addr().String())
	})
	return v
}

var quiet = log.New(io.Discard, "", 0)

func (v *trip) forward(r *httputil.ProxyRequest) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if r.In.Header.Get("Sec-Fetch-Dest") == "document" || r.In.URL.Query().Has("gatekeeper-continue") {
		v.navigations++
	}
	r.SetURL(&url.URL{Scheme: "http", Host: v.caddy.Addr()})
	r.SetXForwarded()
	r.Out.Host = r.In.Host
	r.Out.Header.Set("X-Forwarded-For", v.addresses[v.navigations%len(v.addresses)])
}

func (v *trip) note(r *http.Response) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if why := r.Header.Get("Gatekeeper-Reason"); why != "" && r.Request.URL.Path != "/favicon.ico" {
		v.refusals = append(v.refusals, r.Request.URL.Path+" "+why)
	}
	if r.Request.URL.Query().Has("gatekeeper-continue") {
		v.presses++
	}
	return nil
}

func (v *trip) locked(do func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	do()
}

func (v *trip) refused() (list string) {
	v.locked(func() { list = strings.Join(v.refusals, "\n") })
	return list
}

func (v *trip) expectPresses(want int) {
	v.t.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.presses != want {
		v.t.Errorf("the button was pressed %d times, want %d", v.presses, want)
	}
}

// expectNoPress waits for the continue page to be half a second old, which one that presses itself does not get to be.
func (v *trip) expectNoPress() {
	v.t.Helper()
	v.expectTrue(`performance.now() > performance.getEntriesByType("navigation")[0].loadEventEnd + 500 && !!document.querySelector("button[name=continue]")`)
}

// expectRefused compares all that was refused so far, a path and a reason on each line.
func (v *trip) expectRefused(want string) {
	v.t.Helper()
	if got := v.refused(); got != want {
		v.t.Errorf("refused %q, want %q", got, want)
	}
}

// ban has a bot get the reader's address banned.
func (v *trip) ban() { v.banAddress(reader) }

func (v *trip) banAddress(address string) {
	for range 10 {
		v.caddy.Expect("disallowed", gt.Request{Host: v.host, Agent: gt.Polite, From: address, Target: "/private/a"})
	}
}

// askedToConfirm is the continue page's heading.
const askedToConfirm = "confirm that you are a person"

// sees waits for a loaded page that holds all these texts, in its URL or its body.
func (v *trip) sees(texts ...string) {
	v.t.Helper()
	err := poll(func() error {
		shown, err := v.eval(`document.documentElement.dataset.left || document.readyState != "complete" ? "no new page" : location.href + " " + document.body.innerText`)
		for _, text := range texts {
			if err == nil && !strings.Contains(shown, text) {
				err = fmt.Errorf("%q is missing from: %s", text, shown)
			}
		}
		return err
	})
	if err != nil {
		v.t.Fatalf("%v\nrefused:\n%s", err, v.refused())
	}
}

// leave does something that loads another page, which must hold these texts.
func (v *trip) leave(step func() error, texts ...string) {
	v.t.Helper()
	_, err := v.eval(`document.documentElement.dataset.left = "yes"`)
	gt.Must(v.t, err)
	gt.Must(v.t, step())
	v.sees(texts...)
}

// open takes a path or a whole URL.
func (v *trip) open(link string, texts ...string) {
	v.t.Helper()
	if strings.HasPrefix(link, "/") {
		link = v.url + link
	}
	v.leave(func() error { return v.goTo(link) }, texts...)
}

func (v *trip) follow(selector string, texts ...string) {
	v.t.Helper()
	v.leave(func() error { return v.click(selector) }, texts...)
}

func (v *trip) press(texts ...string) {
	v.t.Helper()
	v.follow("button[name=continue]", texts...)
}

// goBack may find the page as it was left, since browsers keep pages alive for Back.
func (v *trip) goBack(text string) {
	v.t.Helper()
	gt.Must(v.t, v.back())
	v.expectTrue(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

func (v *trip) reload(texts ...string) {
	v.t.Helper()
	v.leave(func() error {
		_, err := v.eval("location.reload()")
		return err
	}, texts...)
}

func (v *trip) expectTrue(expression string) {
	v.t.Helper()
	gt.Must(v.t, poll(func() error {
		if value, err := v.eval(expression); value != "true" {
			return errors.Join(fmt.Errorf("%s is %q", expression, value), err)
		}
		return nil
	}))
}

// expectDownload also deletes the file, so that a later test cannot take it for its own.
func (v *trip) expectDownload(name string) {
	v.t.Helper()
	path := filepath.Join(v.downloads, name)
	gt.Must(v.t, poll(func() error {
		if content, err := os.ReadFile(path); !bytes.HasSuffix(content, []byte("the file")) {
			return errors.Join(fmt.Errorf("%s holds %q", name, content), err)
		}
		return os.Remove(path)
	}))
}
