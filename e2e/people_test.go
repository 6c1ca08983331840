package e2e

import (
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

func TestOneClickLetsAPersonIn(t *testing.T) {
	t.Parallel()
	for name, site := range map[string]string{
		"by default":         "gatekeeper {\nswarm always\n}",
		"with an error page": "gatekeeper {\nswarm always\nrefuse_with error\n}\nhandle_errors {\nrespond own 403\n}",
		"with a path":        "gatekeeper /private/* {\nswarm always\n}",
		"with a method":      "@reads method GET\ngatekeeper @reads {\nswarm always\n}",
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, "http:// {\n"+site+"\n"+pages+"}")
			request := gt.Person(stranger, "/private/a?q=1&r=%22")
			page := c.Expect("swarm", request)
			if page.Header.Get("Set-Cookie") != "" {
				t.Errorf("%v\n%s", page.Header, page.Body)
			}
			answer := c.Expect("303", c.Button(request, page))
			cookie, err := http.ParseSetCookie(answer.Header.Get("Set-Cookie"))
			gt.Must(t, err)
			if answer.Header.Get("Location") != request.Target || !cookie.HttpOnly || !cookie.Secure || cookie.Path != "/" {
				t.Errorf("%v", answer.Header)
			}
			c.Expect("served", request.With("Cookie", "a=b; "+cookie.Name+"="+cookie.Value+"; c=d"))
		})
	}
}

func TestForgedBorrowedAndVoidPassesAreRefused(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", "swarm always\ntrap /trap/*"))
	request := gt.Person(stranger, "/private/a")
	cookie := c.Continue(request)
	c.Stop()
	c.Start()
	c.Expect("served", request.With("Cookie", cookie))

	c.Expect("swarm", request.With("Cookie", cookie[:len(cookie)-8]+"AAAAAAAA"))
	c.Expect("swarm", gt.Person("203.0.113.8", "/private/a").With("Cookie", cookie))
	c.Expect("swarm", request.On("other.test").With("Cookie", cookie))
	c.Expect("disallowed", bot(gt.Polite, stranger, "/private/a").With("Cookie", cookie))

	trap := gt.Person(stranger, "/trap/a").With("Cookie", cookie)
	c.Expect("trapped", trap)
	c.Expect("banned", request.With("Cookie", cookie))
	if answer := c.Do(c.Button(trap, c.Expect("banned", trap))); answer.Header.Get("Location") != "/" {
		t.Errorf("the button at a trap leads to %q", answer.Header.Get("Location"))
	}
	c.Expect("served", request.With("Cookie", c.Continue(request.With("Cookie", cookie))))
}

func TestTheButtonNeedsATicketOfThisSite(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", "swarm always"))
	request := gt.Person(stranger, "/private/a")
	button := c.Button(request, c.Do(request))
	invented := button
	invented.Target = "/private/a?gatekeeper-continue=x"
	for _, press := range []gt.Request{button.On("other.test"), invented} {
		if answer := c.Expect("303", press); answer.Header.Get("Set-Cookie") != "" || answer.Header.Get("Location") != "/private/a" {
			t.Errorf("%s%s: %v", press.Host, press.Target, answer.Header)
		}
	}
}

func TestABrowserThatKeepsNoCookieIsLetInAllTheSame(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", "swarm always"))
	request := gt.Person(stranger, "/private/a")
	c.Continue(request)
	c.Expect("swarm", request.With("Sec-Fetch-Site", "none"))
	c.Expect("served", request)
	c.Expect("served", gt.Person(stranger, "/private/b").With("Sec-Fetch-Site", "none"))
	c.Expect("swarm", gt.Person("203.0.113.8", "/private/a"))
}

func TestABanThatBindsNothingIsNotMentioned(t *testing.T) {
	t.Parallel()
	for options, mentioned := range map[string]bool{"": true, "on banned flag": false} {
		c := start(t, caddyfile("", options))
		forger := bot(gt.Googlebot, stranger, "/")
		repeat(c, 10, forger)
		body := c.Do(forger).Body
		if strings.Contains(body, "Banned until") != mentioned || !strings.Contains(body, "Send your own name") {
			t.Errorf("with %q:\n%s", options, body)
		}
	}
}

func TestTheButtonNeverLeadsOffTheSite(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", ""))
	base, _ := url.Parse("https://site.test/a")
	for _, target := range []string{"//evil.test/a", `/\evil.test`, "///evil.test", "http://site.test//evil.test", "/%09/evil.test"} {
		press := gt.Person(stranger, target+"?gatekeeper-continue=x")
		press.Method = http.MethodPost
		location := c.Expect("303", press).Header.Get("Location")
		// Browsers read a backslash as a slash.
		if to, err := base.Parse(strings.ReplaceAll(location, `\`, "/")); err != nil || to.Host != "site.test" || strings.HasPrefix(location, "//") {
			t.Errorf("%s leads to %s", target, location)
		}
	}
}

func TestADamagedPassKeyIsLeftAloneAndLocksNobodyOut(t *testing.T) {
	t.Parallel()
	c := gt.New(t, gt.Setup{Caddyfile: caddyfile("", "swarm always")})
	key := write(t, c.Path("storage/gatekeeper/pass-key.json"), `{"format":2}`)
	c.Start()
	request := gt.Person(stranger, "/private/a")
	c.Expect("served", request.With("Cookie", c.Continue(request)))
	expectCount(t, c.Log(), "the pass key cannot be had", 1)
	if read(t, key) != `{"format":2}` {
		t.Error("the key was overwritten")
	}
}

func TestLynxCanPressTheButton(t *testing.T) {
	t.Parallel()
	lynx := gt.Need(t, "lynx")
	c := start(t, "http:// {\ngatekeeper {\nswarm always\n}\nheader ?Content-Type text/html\nrespond /robots.txt `"+robots+"`\nrespond behind-the-button\n}")
	settings := write(t, c.Path("lynx.cfg"), "ALERTSECS:0\nMESSAGESECS:0\nINFOSECS:0\nCHARACTER_SET:utf-8\n")
	keys := write(t, c.Path("keys"), "key ^J\nkey Q\n")
	cmd := exec.CommandContext(t.Context(), lynx, "-cfg="+settings, "-accept_all_cookies", "-cmd_script="+keys, "http://"+c.Addr()+"/private/a?q=1")
	cmd.Env = []string{"TERM=vt100", "HOME=" + c.Home}
	gt.Contains(t, gt.Run(t, cmd).Out, "Continue", "behind-the-button")
}

func TestTheButtonAtAProbeLeadsHome(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", ""))
	for _, probe := range []string{"/.env", "/.git/config", "/.htpasswd"} {
		c.Expect("probing", bot(gt.Polite, stranger, probe))
	}
	request := gt.Person(stranger, "/.env")
	if answer := c.Do(c.Button(request, c.Expect("banned", request))); answer.Header.Get("Location") != "/" {
		t.Errorf("the button leads to %q", answer.Header.Get("Location"))
	}
}

func TestOnlyLooksMakeThePageSubmitItself(t *testing.T) {
	t.Parallel()
	request := gt.Person(stranger, "/private/a").With("Sec-CH-UA", `"Chromium";v="99"`)
	for options, automatic := range map[string]bool{"": true, "swarm always": false} {
		c := start(t, caddyfile("", options))
		if page := c.Expect("disallowed", request).Body; strings.Contains(page, "data-automatic") != automatic {
			t.Errorf("with %q:\n%s", options, page)
		}
	}
}

func TestAScriptsCallIsRefusedInText(t *testing.T) {
	t.Parallel()
	c := start(t, caddyfile("", "swarm always\nno_exemptions path /private/*"))
	call := gt.Person(stranger, "/private/data").With("Sec-Fetch-Mode", "cors").With("Sec-Fetch-Dest", "empty").With("Accept", "*/*")
	answer := c.Expect("swarm", call)
	gt.Contains(t, answer.Header.Get("Content-Type")+answer.Body, "text/plain", "If you are a person")
}
