package verify

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

const goodList = `{"prefixes":[{"ipv4Prefix":"192.0.2.0/24"}]}`

func TestAListIsDownloadedOnceAndOnlyWhenClaimed(t *testing.T) {
	w := newWorld(t)
	w.serve("/list", respond(goodList))
	c, sibling := w.Register(listBot("/list")), w.Register(listBot("/list"))
	w.wantDownloads(0)
	w.want(c, genuine, verified)
	w.want(sibling, forged, refuted)
	w.wantDownloads(1)
	if got := w.requests[0].UserAgent(); got != userAgent {
		t.Errorf("User-Agent = %q", got)
	}
}

func TestAFailedDownloadRefutesNobody(t *testing.T) {
	for name, page := range map[string]http.HandlerFunc{
		"empty":          respond(""),
		"no prefixes":    respond(`{"creationTime":"2025-01-01","prefixes":[]}`),
		"half the JSON":  respond(goodList[:len(goodList)-2]),
		"too wide":       respond("198.51.100.0/24\n0.0.0.0/0"),
		"oversized":      respond("198.51.100.0/24" + strings.Repeat(" ", int(listFormat.maxSize))),
		"a web page":     respond("<html>Your address, 198.51.100.1, is blocked</html>"),
		"404":            status(http.StatusNotFound),
		"500":            status(http.StatusInternalServerError),
		"an unasked 304": status(http.StatusNotModified),
		"cut off": func(rw http.ResponseWriter, _ *http.Request) {
			rw.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(rw, "198.51.100.0/24\n")
		},
		"a redirect loop":    http.RedirectHandler("https://lists.example/list", http.StatusFound).ServeHTTP,
		"a redirect to HTTP": http.RedirectHandler("http://lists.example/good", http.StatusFound).ServeHTTP,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.serve("/list", page)
			w.serve("/good", respond(goodList))
			c := w.Register(listBot("/list"))
			for range 2 {
				w.want(c, forged, unavailable)
				w.pass(lastRetry)
			}
			w.wantWarnings(1)

			w.serve("/list", respond(goodList))
			c.Check(t.Context(), nth(1), w.now())
			w.settle()
			w.want(c, genuine, verified)
			w.serve("/list", page)
			w.pass(freshness)
			w.want(c, forged, unavailable)
			w.want(c, genuine, verified)
		})
	}
}

func TestAListMayMove(t *testing.T) {
	w := newWorld(t)
	w.serve("/old", http.RedirectHandler("https://lists.example/new", http.StatusMovedPermanently).ServeHTTP)
	w.serve("/new", respond(goodList))
	w.want(w.Register(listBot("/old")), genuine, verified)
}

func TestAListRefutesForADayAndVerifiesForLonger(t *testing.T) {
	w := newWorld(t)
	w.serve("/list", respond(goodList))
	c := w.Register(listBot("/list"))
	w.want(c, forged, refuted)
	w.serve("/list", status(http.StatusBadGateway))
	w.pass(freshness - time.Second)
	w.want(c, forged, refuted)
	w.pass(time.Second)
	w.want(c, forged, unavailable)
	w.pass(30 * day)
	w.want(c, genuine, verified)
}

func TestAMissLooksForANewerListOnceAnHour(t *testing.T) {
	w := newWorld(t)
	w.serve("/list", respond("198.51.100.0/24"))
	c := w.Register(listBot("/list"))
	w.want(c, genuine, refuted)
	w.serve("/list", respond(goodList))
	w.pass(time.Hour)
	w.want(c, "198.51.100.1", verified)
	w.wantDownloads(1)
	w.want(c, genuine, verified)
	w.want(c, "198.51.100.1", refuted)
	w.wantDownloads(2)
}

func TestRefreshesAreConditional(t *testing.T) {
	w := newWorld(t)
	changed := w.now()
	w.serve("/list", func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("ETag", `"1"`)
		http.ServeContent(rw, r, "", changed, strings.NewReader(goodList))
	})
	w.want(w.Register(listBot("/list")), genuine, verified)
	w.pass(2 * day)
	w.restart()
	w.want(w.Register(listBot("/list")), forged, refuted)
	w.wantDownloads(2)
	if h := w.requests[1].Header; h.Get("If-None-Match") != `"1"` || h.Get("If-Modified-Since") == "" {
		t.Errorf("the refresh sent %v", h)
	}
}

func TestRetriesBackOff(t *testing.T) {
	w := newWorld(t)
	c := w.Register(listBot("/missing"))
	for range 24 * 60 {
		w.want(c, genuine, unavailable)
		w.pass(time.Minute)
	}
	if got := len(w.requests); got < 24 || got > 40 {
		t.Errorf("%d attempts in a day", got)
	}
}

func TestNobodyWaitsForARefreshOrARetry(t *testing.T) {
	w := newWorld(t)
	w.serve("/good", respond(goodList))
	good, bad := w.Register(listBot("/good")), w.Register(listBot("/bad"))
	w.want(good, genuine, verified)
	w.want(bad, genuine, unavailable)
	w.serve("/good", hang)
	w.serve("/bad", hang)
	w.pass(day)
	w.want(good, genuine, verified)
	w.want(bad, genuine, unavailable)
}

func TestADownloadThatHangsIsWaitedForOnce(t *testing.T) {
	w := newWorld(t, impatient)
	w.serve("/list", hang)
	c := w.Register(listBot("/list"))
	w.want(c, genuine, unavailable)
	<-c.lists[0].state.Load().reading.patience.Done()
	if _, download := c.lists[0].search(w.now(), holding(nth(1))); download != nil {
		t.Error("the next caller would wait too")
	}
}

func TestDNSVerifiesWhileTheListHangs(t *testing.T) {
	w := newWorld(t)
	w.serve("/list", hang)
	w.server.Host("a.search.example", genuine)
	m := listBot("/list")
	m.DNS = searchBot.DNS
	w.want(w.Register(m), genuine, verified)
}

func TestTheLastGoodCopySurvivesARestart(t *testing.T) {
	w := newWorld(t)
	w.serve("/meta", respond(`{"hooks":["192.0.2.0/24"],"actions":["203.0.113.0/24"]}`))
	m := listBot("/meta")
	m.Lists[0].Filter = "key=hooks"
	w.want(w.Register(m), genuine, verified)
	w.serve("/meta", status(http.StatusBadGateway))
	w.restart()
	w.want(w.Register(m), forged, refuted)
	w.wantDownloads(1)

	w.pass(2 * day)
	w.restart()
	w.want(w.Register(m), genuine, verified)
	w.want(w.Register(m), forged, unavailable)
}

func TestABadStoredCopyIsIgnored(t *testing.T) {
	for name, change := range map[string][2]string{
		"a newer version":    {`"version":1`, `"version":2`},
		"broken JSON":        {`}`, ``},
		"a broken list":      {`/24`, `/2x`},
		"a date yet to come": {`2025-`, `2035-`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.serve("/list", respond(goodList))
			w.want(w.Register(listBot("/list")), genuine, verified)
			w.restart()
			for key, value := range w.stored {
				w.stored[key] = bytes.Replace(value, []byte(change[0]), []byte(change[1]), 1)
			}
			w.want(w.Register(listBot("/list")), genuine, verified)
			w.wantDownloads(2)
		})
	}
}

func TestOnlyTheOwnersListsMayBePlainHTTP(t *testing.T) {
	web := httptest.NewServer(respond(goodList))
	defer web.Close()
	w := newWorld(t, func(o *Options) { o.transport = nil })
	w.want(w.Register(Methods{Lists: []List{{URL: web.URL}}}), genuine, unavailable)
	w.want(w.Register(Methods{Lists: []List{{URL: web.URL, Custom: true}}}), genuine, verified)
}

func TestAListThatIsSwitchedOffIsNoMethod(t *testing.T) {
	w := newWorld(t, func(o *Options) { o.NoCatalogDownloads = true })
	w.serve("/list", respond(goodList))
	m := listBot("/list")
	w.want(w.Register(m), genuine, unproven)
	w.LoadEdges(t.Context(), w.now(), true)
	w.wantDownloads(0)
	m.Lists[0].Custom = true
	w.want(w.Register(m), genuine, verified)
}
