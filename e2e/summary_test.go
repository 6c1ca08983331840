package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

func TestTheReportAnswersItsQuestions(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", ""))
	c.DNS.Host("box.cloud.example", "203.0.113.9")
	c.Expect("served", gt.Person(stranger, "/"))
	repeat(c, 6, bot(gt.Chrome, "203.0.113.9", "/a?session=s3cret").With("X-Forwarded-Proto", "https"))
	c.Expect("unidentified", bot("", "203.0.113.1", "/jobs?key=&who=s3cret"))
	c.Gatekeeper("ban", "203.0.113.2")
	c.Expect("banned", bot("Feedly/1.0", "203.0.113.2", "/feed?token=s3cret"))
	c.Expect("served", gt.Person(stranger, "/").On("other.test"))

	text := c.Gatekeeper("report")
	gt.Contains(t, text, "Bots made 80% of 10 requests", "1 request from wanted programs", "Feedly (banned)", "(no name) (unidentified)", "box.cloud.example", "/a?session=")
	whole := c.Gatekeeper("report", "--format", "json")
	if r := decode[report.Report](t, whole); r.People != 8 || r.Disguised.Requests != 6 || r.Disguised.Bytes == 0 || strings.Contains(text+whole, "s3cret") {
		t.Errorf("got %s", whole)
	}
	if r := decode[report.Report](t, c.Gatekeeper("report", "--format", "json", "--rows", "1", "--since", "2h")); len(r.HeavyHitters.Rows) != 1 || r.HeavyHitters.More != 2 || r.Requests != 10 {
		t.Errorf("one row of two hours: %+v", r)
	}
	runAll(t, c, []command{
		{args("report", "--site", "other.test"), 0, "Bots made 0% of 1 request."},
		{args("report", "--since", "soon"), 2, "a length of time"},
		{args("report", "--since", "2999-01-01"), 2, "in the future"},
		{args("report", "--rows", "0"), 2, "1 or more"},
		{args("report", "--send"), 2, "no report to send"},
	})
}

func TestAScraperWithABrowsersLooksIsABotFromItsFirstPage(t *testing.T) {
	t.Parallel()
	c := start(t, strings.Replace(caddyfile("", "scraping {\nrun 10\n}"), "http:// {", "http:// {\nheader /page* Content-Type text/html", 1))
	repeat(c, 5, gt.Person(stranger, "/page"))
	for i := range 15 {
		c.Do(gt.Person("203.0.113.9", fmt.Sprint("/page", i)).With("Sec-Fetch-Site", "none"))
	}
	gt.Contains(t, c.Gatekeeper("report"), "Bots made 75% of 20 requests", "posing as Chrome")
}

func TestSendingTheReportNow(t *testing.T) {
	t.Parallel()
	bodies := make(chan string, 8)
	hook := "http://" + origin(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/gone-s3cret" {
			http.NotFound(w, r)
			return
		}
		bodies <- r.Header.Get("Content-Type") + " " + string(body)
	})
	c := gt.New(t, gt.Setup{})
	sendTo := func(webhook string) {
		c.Caddyfile = caddyfile("report {\nevery 7d\nto "+c.Path("reports")+"\nwebhook "+webhook+"\n}", "")
	}
	sendTo(hook)
	c.Start()
	c.Do(bot("@everyone", stranger, "/private/a?token=s3cret"))
	gt.Contains(t, c.Gatekeeper("report", "--send"), "written to", "sent to the webhook")
	body := <-bodies
	gt.Contains(t, body, "application/json {", `"text":"Gatekeeper, `, `"content":"Gatekeeper, `, `"requests":1,`)
	if files, _ := os.ReadDir(c.Path("reports")); len(files) != 3 || strings.Contains(body, "s3cret") {
		t.Errorf("%d files, and %s", len(files), body)
	}

	sendTo(hook + " text")
	c.Reload()
	c.Gatekeeper("report", "--send")
	gt.Contains(t, <-bodies, "text/plain; charset=utf-8 Gatekeeper, ", "Bots made 100% of 1 request.")

	sendTo(hook + "/gone-s3cret")
	c.Reload()
	if got := gt.Run(t, c.Command("gatekeeper", "report", "--send", "--config", c.ConfigFile())); got.Status != 2 || !strings.Contains(got.Err, "status 404") || strings.Contains(got.Err, "s3cret") {
		t.Errorf("got %+v", got)
	}

	for line, want := range map[string]string{"to me@example.test": "mail address", "to " + hook: "not a URL", "webhook " + hook + " xml": "json, text"} {
		gt.Contains(t, c.Run("adapt", "--adapter", "caddyfile", "--config", write(t, c.Path("bad"), caddyfile("report {\n"+line+"\n}", ""))).Err, want, "bad:4")
	}
}

func TestACatchAllsDashboardShowsNoOtherBlocksSite(t *testing.T) {
	t.Parallel()
	const dashboard = "gatekeeper\ngatekeeper_dashboard /dashboard {\nno_auth\n}\nhandle /a* {\n" + pages + "}\n"
	c := start(t, "http://b.test, http://*.wild.test {\n"+dashboard+"}\nhttp:// {\n"+dashboard+"}")
	for host, want := range map[string]string{
		"b.test": "served", "B.test:80": "served", "x.wild.test": "served", "c.test": "served", "c.test.": "served",
		"b.test.": "403", "B.TEST..:80": "403", "www.b.test": "403", "x.wild.test.": "403",
	} {
		c.Expect(want, gt.Person(stranger, "/dashboard").On(host))
	}
	ban := gt.Person(stranger, "/dashboard").On("b.test.").With("Content-Type", "application/x-www-form-urlencoded")
	ban.Method, ban.Body = "POST", "action=ban&address=192.0.2.99"
	c.Expect("403", ban)
	c.Expect("served", gt.Person("192.0.2.99", "/a").On("b.test"))
	// The dashboard's own requests are not the site's traffic.
	gt.Contains(t, c.Gatekeeper("report", "--site", "c.test"), "No requests were counted.")
}
