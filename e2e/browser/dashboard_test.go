package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

func TestTheDashboard(t *testing.T) {
	const (
		hostileAgent = `Bot<img src=x onerror="document.title='owned'"></table><script>document.title='owned'</script>`
		hostilePath  = `/private/"><b>bold</b><img>`
		scraper      = "198.51.100.9"
	)
	c := site(t, "gatekeeper {\ntrap /trap/*\n}\ngatekeeper_dashboard /dashboard {\nno_auth\n}")
	s := open(t, c)
	s.visit(200, "/dashboard")
	s.fits("dashboard-empty")

	for range 12 {
		c.Do(gt.Request{Agent: hostileAgent, From: scraper, Target: hostilePath})
	}
	c.Do(gt.Request{Agent: gt.Googlebot, From: "198.51.100.10"})
	c.Do(gt.Person("198.51.100.11", "/trap/"+strings.Repeat("long", 100)))
	c.Do(gt.Request{Agent: gt.Polite, From: "198.51.100.12"})

	s.do(chromedp.SendKeys(chromedp.CSS("#why [name=q]"), scraper))
	s.eval(`document.dispatchEvent(new Event("visibilitychange"))`)
	gt.Eventually(t, "the page to refresh itself", func() bool { return strings.Contains(s.text(), "HeronBot") })
	s.click(200, "#why button")
	gt.Contains(t, s.text(), hostilePath, "<script>document.title='owned'</script>")
	if s.eval(`document.title == "owned" || document.querySelector("img, [onload], [onerror]") != null`) != "false" {
		t.Error("a client's text became markup")
	}
	s.fits("dashboard-full")

	s.do(chromedp.SendKeys(chromedp.CSS("#ban [name=address]"), "192.0.2.99\r"))
	if s.eval(`document.querySelector("#ban [name=address]").value`) != "192.0.2.99" {
		t.Error("Enter sent the form")
	}
	c.Expect("served", gt.Person("192.0.2.99", "/"))
	s.click(200, `#ban [value=ban]`)
	c.Expect("banned", gt.Person("192.0.2.99", "/"))
	s.click(200, chromedp.CSS(`#bans form:has([value^="`+scraper+`"]) button`))
	c.Expect("served", gt.Request{Agent: gt.Polite, From: scraper})

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/dashboard"><input name="action" value="ban">
			<input name="address" value="192.0.2.100"><button>Win</button></form>`, s.url)
	}))
	defer other.Close()
	s.load(200, chromedp.Navigate(other.URL))
	s.click(403, "button")
	c.Expect("served", gt.Person("192.0.2.100", "/"))
}

// toDo is the third answer, after whether a swarm is on and whether people suffer.
const toDo = ".answers section:nth-child(3)"

// onFirstScreen checks that a phone shows an element without scrolling.
func (s *session) onFirstScreen(selector string) {
	s.t.Helper()
	s.do(chromedp.EmulateViewport(360, 640))
	if s.eval(`document.querySelector("`+selector+`").getBoundingClientRect().bottom + scrollY <= innerHeight`) != "true" {
		s.t.Errorf("%s is not on a phone's first screen", selector)
	}
}

func (s *session) message() string { return s.eval(`document.getElementById("message").innerText`) }

func TestTheOwnerLetsACallerIn(t *testing.T) {
	c := site(t, "gatekeeper\ngatekeeper_dashboard /dashboard {\nno_auth\n}")
	s := open(t, c)
	for range 20 {
		c.Do(gt.Person("198.51.100.11", "/"))
	}
	c.Do(gt.Request{Agent: gt.Polite, From: "198.51.100.12"})
	s.visit(200, "/dashboard")
	gt.Contains(t, s.text(), "Bots made 5% of 21 requests", "No person or wanted program was refused.")
	s.fits("dashboard-healthy")

	partner := gt.Request{Agent: "PartnerSync/2.0", From: "198.51.100.20", Target: "/private/jobs"}
	c.Expect("disallowed", partner)
	s.visit(200, "/dashboard")
	s.click(200, `[aria-label="Let in 198.51.100.20"]`)
	gt.Contains(t, s.message(), "198.51.100.20")
	c.Expect("served", partner)
	s.click(200, `[aria-label="Revoke 198.51.100.20"]`)
	c.Expect("disallowed", partner)
	s.eval("history.back()")
	gt.Eventually(t, "the earlier page to tell the truth", func() bool {
		text, _ := chromedp.Run(s.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		return strings.Contains(text, "not in force now")
	})

	s.visit(200, "/dashboard?q="+partner.From)
	s.click(200, "#answer > form button")
	c.Expect("served", partner)

	s.do(chromedp.SendKeys(chromedp.CSS("#ban [name=address]"), "203.0.113.0/24"))
	s.click(200, `#ban [value=ban]`)
	gt.Contains(t, s.message(), "locks you out", "caddy gatekeeper unban 203.0.113.0/24")
	s.fits("dashboard-question")
	c.Expect("served", gt.Person("203.0.113.99", "/"))
	s.click(403, "#confirm button")
	c.Expect("banned", gt.Person("203.0.113.99", "/"))
}

func TestABrokenSetUpStandsAboveTheAnswers(t *testing.T) {
	c := site(t, "gatekeeper {\ntrap /open/a /open/b /open/c\nswarm always\n}\ngatekeeper_dashboard /dashboard {\nno_auth\n}")
	s := open(t, c)
	c.Do(gt.Person("198.51.100.11", "/"))
	c.Do(gt.Person("198.51.100.11", "/private/a").With("Sec-Fetch-Site", "none"))
	c.Do(gt.Request{Agent: "Feedly/1.0", From: "198.51.100.13", Target: "/private/a"})
	for range 30 {
		c.Do(gt.Request{Agent: gt.Chrome, From: "198.51.100.14", Target: "/private/a"}.With("X-Forwarded-Proto", "https"))
	}
	s.visit(200, "/dashboard")
	s.fits("dashboard-broken")
	gt.Contains(t, s.eval(`document.getElementById("findings").innerText`), "/open/a")
	gt.Contains(t, s.text(), "Fix the set-up", "posing as")
	s.onFirstScreen("#findings")
	s.onFirstScreen(toDo)

	s.do(chromedp.Click(chromedp.CSS("#findings summary")))
	c.Do(gt.Request{Agent: gt.Polite, From: "198.51.100.12"})
	s.eval(`document.dispatchEvent(new Event("visibilitychange"))`)
	gt.Eventually(t, "the page to refresh itself", func() bool { return strings.Contains(s.text(), "HeronBot") })
	gt.Contains(t, s.text(), "Disallow: /open/a")
	gt.Contains(t, s.eval(`getComputedStyle(document.querySelector(".fix")).fontFamily`), "monospace")
	if s.eval(`[...document.querySelectorAll("details[open] .fix span")].some(word => word.getClientRects().length > 1)`) != "false" {
		t.Error("a fix breaks inside a word")
	}
	s.fits("dashboard-fix")
}

func TestASwarmIsToldOnTheFirstScreen(t *testing.T) {
	c := site(t, "gatekeeper {\nswarm 100/1h\n}\ngatekeeper_dashboard /dashboard {\nno_auth\n}")
	for n := range 500 {
		c.Do(gt.Person(fmt.Sprintf("23.0.%d.%d", n/250, n%250), fmt.Sprint("/private/", n)).With("Sec-Fetch-Site", "none"))
	}
	c.Continue(gt.Person("198.51.100.11", "/private/a"))
	s := open(t, c)
	gt.Eventually(t, "the swarm's figures", func() bool {
		s.visit(200, "/dashboard")
		return strings.Contains(s.text(), "to continue, and 1 did.")
	})
	gt.Contains(t, s.text(), "Yes, held off", "Only asked", "The defence is working")
	s.fits("dashboard-swarm")
	if s.eval(`document.querySelector(".answers").getBoundingClientRect().bottom <= innerHeight`) != "true" {
		t.Error("the answers are not on a desktop's first screen")
	}
	s.onFirstScreen(toDo)
}
