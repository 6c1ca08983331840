package browser

import (
	"net/url"
	"strings"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

const (
	swarm = "swarm always"
	data  = `["the data"]`
)

func TestWithStockSettings(t *testing.T) {
	inEachBrowser(t, settings{}, map[string]func(*testing.T, *browser){
		"a reader under strict":        aReaderIsNeitherRefusedNorBanned,
		"a fragment":                   theFragmentIsKept,
		"the site's own policy":        theSitesPolicyDoesNotBreakThePage,
		"a path like a host":           theButtonStaysOnTheSite,
		"a redirect":                   aRedirectToAnotherHostIsFollowed,
		"a redirect to www":            eachHostAsksForItsOwnPress,
		"an app in a swarm":            anAppWorksInASwarm,
		"a worker at a banned address": aWorkersAppWorksAtABannedAddress,
		"a reload round a worker":      thePressGoesRoundACachingWorker,
		"a relaying worker":            aRelayingWorkerShowsTheButton,
		"a frame":                      theButtonWorksInAnotherSitesFrame,
		"a frame over plain HTTP":      aFrameThatKeepsNoCookieGetsIn,
		"a download":                   aDownloadStartsAndIsExplained,
		"an address that changes":      aChangeOfAddressIsExplained,
		"an address that alternates":   anAlternatingAddressNeedsOnePress,
		"a crowded address":            aCrowdedAddressWaitsAndGetsIn,
		"a trap":                       onlyTheSitesOwnLinkToATrapVoidsAPass,
		"real TLS":                     aBrowserIsNeverRefusedOverRealTLS,
		"Back":                         backSkipsTheContinuePage,
		"a driven browser":             aDrivenBrowserMustPress,
	})
}

func TestWithScriptsOff(t *testing.T) {
	inEachBrowser(t, settings{noScripts: true}, map[string]func(*testing.T, *browser){
		"a swarm": aNewcomerInASwarmNeedsOnePress,
		"a banned address": func(t *testing.T, b *browser) {
			v := visitShop(t, b, "")
			v.ban()
			v.open("/posts/a?q=caf%C3%A9&x=1", askedToConfirm)
			v.press(v.url+"/posts/a?q=caf%C3%A9&x=1 An article", "Scripts are off")
			v.follow("#next", "/private/next An article")
			v.caddy.Expect("banned", gt.Request{Host: v.host, Agent: gt.Polite, From: reader})
		},
		"TLS inspection": func(t *testing.T, b *browser) {
			v := visitInspected(t, b, "")
			v.open("/a", askedToConfirm)
			v.press("/a An article")
		},
	})
}

func TestWithCookiesOff(t *testing.T) {
	inEachBrowser(t, settings{noCookies: true, undriven: true}, map[string]func(*testing.T, *browser){
		"a swarm": func(t *testing.T, b *browser) {
			v := visitShop(t, b, swarm)
			v.open("/private/a#sec", askedToConfirm)
			v.press("/private/a#sec An article")
			v.expectTrue(`(document.cookie = "a=b", document.cookie == "")`)
			v.follow("#next", "/private/next An article")
			v.open("/private/typed", "An article")
			v.expectPresses(1)
			// The press is no use to another browser at that address.
			v.caddy.Expect("swarm", gt.Person(reader, "/private/a").On(v.host))
		},
		"TLS inspection": func(t *testing.T, b *browser) {
			v := visitInspected(t, b, "")
			v.open("/a", askedToConfirm)
			v.press("/a An article")
			v.follow("#next", "/private/next An article")
			v.expectLogged("gatekeeper-continue", 1)
		},
	})
}

func aReaderIsNeitherRefusedNorBanned(t *testing.T, b *browser) {
	v := visitShop(t, b, "strict\ntrap /trap/*")
	v.open("/", "An article")
	for range 3 {
		v.follow("#next", "An article")
	}
	v.follow("#send", "/private/form An article")
	v.expectRefused("")
	// The same name without the browser's headers is refused, so the test for a disguise was armed.
	v.caddy.Expect("disguised", gt.Request{Host: v.host, Agent: gt.Chrome, From: "203.0.113.8"}.With("X-Forwarded-Proto", "https"))

	v.open("/bait", "Bait")
	ways := []string{"image", "frame", "fetch"}
	if b.name == "chromium" {
		ways = append(ways, "prefetch", "speculation")
	}
	for _, way := range ways {
		gt.Eventually(t, "the browser's "+way, func() bool { return strings.Contains(v.refused(), "/trap/"+way+" trapped") })
	}
	v.open("/trap/pasted", askedToConfirm)
	v.open("/private/a", "An article")
	gt.Contains(t, v.caddy.Gatekeeper("bans"), "No address is banned")
}

func theFragmentIsKept(t *testing.T, b *browser) {
	for _, target := range []string{"/doc?q=caf%C3%A9&x=1#sec", "/#/invoice/42"} {
		v := visitShop(t, b, "")
		v.ban()
		v.open(target, askedToConfirm)
		v.press(v.url + target + " An article")
	}
}

func theSitesPolicyDoesNotBreakThePage(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm, `header >Content-Security-Policy "default-src 'none'; form-action 'none'"`, "header >Referrer-Policy no-referrer")
	v.open("/private/a#sec", askedToConfirm)
	v.expectTrue(`getComputedStyle(document.body).margin == "0px"`)
	v.press("/private/a#sec An article")
}

func theButtonStaysOnTheSite(t *testing.T, b *browser) {
	v := visitShop(t, b, "")
	v.ban()
	v.open("//evil.test/a", askedToConfirm)
	v.press(v.url + "//evil.test/a An article")
}

func aRedirectToAnotherHostIsFollowed(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm)
	signIn := "https://sign-in-" + v.host + "/login"
	v.open("/private/redirect?to="+signIn+"#sec", askedToConfirm)
	v.press(signIn + "#sec An article")
}

func eachHostAsksForItsOwnPress(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm)
	www := "https://www." + v.host + "/private/a"
	v.open("/private/redirect?to="+www+"#sec", askedToConfirm)
	v.press(www+"#sec", askedToConfirm)
	v.press(www + "#sec An article")
}

func backSkipsTheContinuePage(t *testing.T, b *browser) {
	for _, target := range []string{"/private/a", "/private/a#sec"} {
		v := visitShop(t, b, swarm)
		v.open("/link?url="+url.QueryEscape(target), "A link")
		v.follow("a", askedToConfirm)
		v.press(v.url + target + " An article")
		v.goBack("A link")
	}
}

func aDrivenBrowserMustPress(t *testing.T, b *browser) {
	v := visitShop(t, b, "")
	v.ban()
	v.open("/a", askedToConfirm)
	v.expectTrue(`"automatic" in document.forms[0].dataset`)
	v.expectNoPress()
	v.expectPresses(0)
}

func anAppWorksInASwarm(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm)
	// Each case has a domain of its own, on the one server.
	for _, c := range []struct{ page, source string }{
		{"https://HOST", "/api/data"},
		{"http://HOST", "/api/data"},
		{"https://HOST", "wss://HOST/api/socket"},
		{"http://HOST", "ws://HOST/api/socket"},
		{"https://HOST", "https://api.HOST/api/data"},
		{"http://www.HOST", "http://api.HOST/api/data"},
	} {
		v.open(strings.ReplaceAll(c.page+"/app?source="+c.source, "HOST", strings.TrimSuffix(b.newDomain(), ".test")+"-"+v.host), data)
	}
	v.expectRefused("")
}

// installWorker visits the app from an address that nothing is held against.
func (v *trip) installWorker(script string) {
	v.open("/app?source=/style.css&worker="+script, "[installed]")
	v.open("/app?source=/style.css", "[controlled]")
}

func aWorkersAppWorksAtABannedAddress(t *testing.T, b *browser) {
	v := visitShop(t, b, "")
	v.installWorker("/caching.js")
	v.ban()
	v.open("/app", "[controlled]", data)
	v.expectTrue(`getComputedStyle(document.querySelector("h1")).color == "rgb(0, 128, 0)"`)
	_, err := v.eval(`navigator.serviceWorker.getRegistration().then(r => r.update()).then(() => document.body.append("[updated]"))`)
	gt.Must(t, err)
	v.sees("[updated]")
	v.expectRefused("")
}

func thePressGoesRoundACachingWorker(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm)
	v.installWorker("/caching.js")
	v.open("/private/a", "An app", "[controlled]")
	v.leave(v.reloadWithShift, askedToConfirm)
	v.press("[controlled]", data)
	v.expectPresses(1)
	v.leave(v.reloadWithShift, "/private/a An article")
}

func aRelayingWorkerShowsTheButton(t *testing.T, b *browser) {
	v := visitShop(t, b, "")
	v.installWorker("/relaying.js")
	v.ban()
	v.open("/app#/invoice/42", askedToConfirm)
	v.press("/app#/invoice/42", "[controlled]", data)
}

func (v *trip) openInFrame(scheme, target string, texts ...string) {
	v.t.Helper()
	v.open(scheme+"://other-"+v.host+"/embed?url="+url.QueryEscape(scheme+"://"+v.host+target), "/embed")
	gt.Must(v.t, v.enterFrame())
	v.sees(texts...)
}

func theButtonWorksInAnotherSitesFrame(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm)
	v.openInFrame("https", "/private/a#sec", askedToConfirm, "Open in a new tab")
	v.press("/private/a#sec An article")
	v.follow("#next", "/private/next An article")
}

func aFrameThatKeepsNoCookieGetsIn(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm)
	v.openInFrame("http", "/private/a", askedToConfirm)
	v.press("/private/a An article")
	v.follow("#next", "/private/next An article")
}

func aDownloadStartsAndIsExplained(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm)
	v.open("/private/report.zip", askedToConfirm)
	gt.Must(t, v.click("button"))
	v.expectDownload("report.zip")
	v.expectTrue(`(p => p.offsetHeight > 0 && p.dataset.text.includes("download"))(document.querySelector("[role=status]"))`)
}

func aChangeOfAddressIsExplained(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm)
	moveTo := func(address string) { v.locked(func() { v.addresses = []string{address} }) }
	v.open("/private/a", askedToConfirm)
	moveTo("198.51.100.1")
	v.press("An article")
	moveTo("198.51.100.2")
	v.follow("#next", "address has changed")
	v.press("An article")
	moveTo(reader)
	v.follow("#next", "An article")
}

func anAlternatingAddressNeedsOnePress(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm)
	v.locked(func() { v.addresses = []string{reader, "2001:db8::1"} })
	v.open("/private/a", askedToConfirm)
	v.press("An article")
	v.follow("#next", "An article")
	v.follow("#next", "An article")
}

func aCrowdedAddressWaitsAndGetsIn(t *testing.T, b *browser) {
	// The passes' share is five times the limit of pages, and then at this limit a page in about six seconds.
	v := visitShop(t, b, swarm+"\nscraping {\npages 10/20m\n}")
	neighbour := func() string {
		request := gt.Person(reader, "/private/a").On(v.host)
		return v.caddy.Do(request.With("Cookie", v.caddy.Continue(request))).Outcome()
	}
	v.open("/private/a#sec", askedToConfirm)
	v.press("An article")
	// On a slow machine the wait may be over before the browser has asked.
	gt.Eventually(t, "the reader to be told to wait", func() bool {
		gt.Eventually(t, "the neighbours to use up the share", func() bool { return neighbour() != "served" })
		v.reload()
		shown, _ := v.eval("document.body.innerText")
		return strings.Contains(shown, "wait up to a minute")
	})
	v.sees("/private/a#sec An article")
}

func onlyTheSitesOwnLinkToATrapVoidsAPass(t *testing.T, b *browser) {
	v := visitShop(t, b, "trap /trap/*")
	v.open("/a", "An article")
	v.follow("#trap", askedToConfirm)
	v.press(v.url + "/ An article")
	gt.Must(t, v.back())
	v.sees("/trap/a", askedToConfirm)
	v.open("https://other-"+v.host+"/link?url="+v.url+"/trap/b", "A link")
	v.follow("a", "/trap/b", askedToConfirm)
	v.open("/b", "An article")
	v.open("/link?url=/trap/c", "A link")
	v.follow("a", "/trap/c", askedToConfirm)
	v.open("/b", askedToConfirm)
}
