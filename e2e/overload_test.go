package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

const feedReader = "Miniflux/2.2 (+https://miniflux.app)"

// The three sites share one test, since it takes the gate ten seconds to be sure that a site has stopped answering.
func TestAnOverload(t *testing.T) {
	t.Parallel()
	hook, config := startAlerts(t)
	c := gt.New(t, gt.Setup{})
	c.DNS.Host("crawl-1.googlebot.com", google)
	jam := c.NewJam()
	behind := origin(t, jam.ServeHTTP)
	defer jam.Release() // before the origin waits for its requests
	for host, option := range map[string]string{"site.test": "", "observed.test": "observe", "off.test": "on overloaded off"} {
		config += fmt.Sprintf("http://%s {\ngatekeeper {\n%s\n}\nrespond /robots.txt `%s`\nreverse_proxy %s\n}\n", host, option, robots, behind)
	}
	c.Caddyfile = config
	c.Start()

	page := gt.Newcomer(0, "/page")
	for _, host := range []string{"off.test", "observed.test", "site.test"} {
		jam.Add(30, page.On(host))
	}
	for range 2 {
		if e := hook.next("an overload has begun"); e.Site == "off.test" || e.Observed != (e.Site == "observed.test") {
			t.Errorf("%+v", e)
		}
	}
	gt.Contains(t, c.Log(), "overload defence is on", "overload defence would be on", "EVENT gatekeeper_overload_on <nil> site.test")
	// All these get to the site, which has answered nobody.
	jam.Add(20, page.On("observed.test"))
	jam.Add(20, page.On("off.test"))

	// One takes the only place.
	jam.Add(1, page)
	refusal := c.Expect("overloaded", bot(gt.Googlebot, google, "/page"))
	if wait, _ := strconv.Atoi(refusal.Header.Get("Retry-After")); refusal.Status != http.StatusServiceUnavailable || wait < 1 {
		t.Errorf("status %d, with %v", refusal.Status, refusal.Header)
	}
	c.Expect("served", bot(gt.Googlebot, google, "/robots.txt"))
	gt.Contains(t, c.Expect("overloaded", gt.Person(stranger, "/page")).Body, `<button type="submit"`)

	// Those who go first have four places more, so the fifth waits.
	jam.Add(4, bot(feedReader, "", "/feed.xml"))
	// Unlike c.Do, this would not ask again if the reload dropped it.
	conn, err := net.Dial("tcp", c.Addr())
	gt.Must(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "GET /feed.xml HTTP/1.1\r\nHost: site.test\r\nUser-Agent: %s\r\nX-Forwarded-For: 198.51.100.1\r\n\r\n", feedReader)
	waits := func() bool {
		return strings.Contains(c.Admin(http.MethodGet, "/debug/pprof/goroutine?debug=1", nil).Body, "overload.(*Limiter).wait")
	}
	gt.Eventually(t, "the feed reader to wait", waits)
	c.Reload()
	if !waits() {
		t.Error("the reload ended the wait")
	}
	expectEpisodeMetrics(t, c, episode.Overload, 2, 2)
	jam.Release()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	gt.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the feed reader got %s", response.Status)
	}
	c.Await("served", bot(gt.Googlebot, google, "/page"))
	expectCount(t, c.Log(), "overload defence is on", 1)
	gt.Contains(t, c.Gatekeeper("bans"), "No address is banned")
}

func TestWebSocketsAndStreamsGoThroughTheGate(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	mux.Handle("/socket", websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }))
	mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: first\n\n")
		_ = http.NewResponseController(w).Flush() // the client would miss the line
		<-r.Context().Done()
	})
	c := start(t, "http:// {\ngatekeeper\nreverse_proxy "+origin(t, mux.ServeHTTP)+"\n}")
	expectLine := func(from io.Reader, want string) {
		t.Helper()
		if line, err := bufio.NewReader(from).ReadString('\n'); line != want {
			t.Errorf("got %q, %v; want %q", line, err, want)
		}
	}
	header := http.Header{"User-Agent": {gt.Chrome}, "X-Forwarded-For": {stranger}}

	config, err := websocket.NewConfig("ws://"+c.Addr()+"/socket", "http://"+c.Addr())
	gt.Must(t, err)
	config.Header = header
	socket, err := config.DialContext(t.Context())
	gt.Must(t, err)
	defer socket.Close()
	gt.Must(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	for _, line := range []string{"one\n", "two\n"} {
		fmt.Fprint(socket, line)
		expectLine(socket, line)
	}

	request, err := http.NewRequest(http.MethodGet, "http://"+c.Addr()+"/events", nil)
	gt.Must(t, err)
	request.Header = header
	stream, err := (&http.Client{Timeout: time.Minute}).Do(request)
	gt.Must(t, err)
	defer stream.Body.Close()
	expectLine(stream.Body, "data: first\n")
}
