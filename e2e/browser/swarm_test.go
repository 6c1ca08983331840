package browser

import (
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

func TestWithNoSignOfADriver(t *testing.T) {
	inEachBrowser(t, settings{undriven: true}, map[string]func(*testing.T, *browser){
		"a swarm":                        aNewcomerInASwarmNeedsNoClick,
		"an overload":                    anOverloadedSitesPageTriesAgain,
		"a banned address":               thePageThatPressesItselfLeavesNoTrace,
		"a frame":                        thePagePressesItselfInAFrame,
		"a download":                     thePagePressesItselfForADownload,
		"a press that is due":            thePageWaitsWhereAPressIsDue,
		"TLS inspection":                 aReaderBehindTLSInspectionNeedsNoClick,
		"TLS inspection, cookie dropped": aDroppedCookieNeedsNoClick,
		"a press that does not help":     aUselessPressMakesNoLoop,
	})
}

func aNewcomerInASwarmNeedsNoClick(t *testing.T, b *browser) {
	v := visitShop(t, b, "")
	v.caddy.Swarm(v.host, "/posts/")
	v.open("/posts/a#sec", "/posts/a#sec An article")
	v.follow("#next", "/private/next An article")
	v.expectRefused("/posts/a swarm")
	v.expectPresses(1)
}

func aNewcomerInASwarmNeedsOnePress(t *testing.T, b *browser) {
	v := visitShop(t, b, "")
	v.caddy.Swarm(v.host, "/posts/")
	v.open("/posts/a", askedToConfirm)
	v.press("/posts/a An article", "Scripts are off")
	v.follow("#next", "/private/next An article")
	v.expectRefused("/posts/a swarm")
}

func anOverloadedSitesPageTriesAgain(t *testing.T, b *browser) {
	v := visitShop(t, b, "")
	jam := v.caddy.NewJam()
	v.caddy.Caddyfile = "http:// {\ngatekeeper\nrespond /robots.txt 404\nreverse_proxy " + serve(t, jam) + "\n}"
	defer jam.Release() // before the site waits for its requests
	v.caddy.Reload()
	page := gt.Newcomer(0, "/a").On(v.host)
	jam.Add(30, page)
	v.caddy.AwaitLog("overload defence is on")
	// These take the one place for anybody, and the four for those who go first.
	jam.Add(1, page)
	jam.Add(4, gt.Request{Host: v.host, Agent: "Miniflux/2.2 (+https://miniflux.app)", Target: "/feed.xml"})

	v.open("/a#sec", askedToConfirm)
	v.press("very busy", "will try again")
	if c, ok := b.driver.(*chromium); ok {
		(&session{t: t, ctx: c.tab}).fits("continue-busy")
	}
	jam.Release()
	v.sees("/a#sec At last")
	v.expectPresses(1)
}

func thePageThatPressesItselfLeavesNoTrace(t *testing.T, b *browser) {
	v := visitShop(t, b, "")
	v.open("/link", "A link")
	v.ban()
	v.open("/a#sec", "/a#sec An article")
	v.expectPresses(1)
	v.goBack("A link")
}

func thePagePressesItselfInAFrame(t *testing.T, b *browser) {
	v := visitShop(t, b, "")
	v.ban()
	v.openInFrame("https", "/a#sec", "/a#sec An article")
	v.follow("#next", "/private/next An article")
	v.expectPresses(1)
}

func thePagePressesItselfForADownload(t *testing.T, b *browser) {
	v := visitShop(t, b, "")
	v.ban()
	gt.Must(t, v.goTo(v.url+"/private/report"))
	v.expectDownload("report.zip")
	v.expectPresses(1)
}

func thePageWaitsWhereAPressIsDue(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm+"\ntrap /trap/*\nchallenge path /costly")
	for _, target := range []string{"/private/a", "/costly", "/trap/a"} {
		v.open(target, askedToConfirm)
		v.expectNoPress()
	}
}

// A proxy that gives each request another address stands for whatever keeps a pass from working.
func aUselessPressMakesNoLoop(t *testing.T, b *browser) {
	v := visitShop(t, b, "")
	var addresses []string
	for n := range 5 {
		addresses = append(addresses, gt.Address(n))
		v.banAddress(gt.Address(n))
	}
	v.locked(func() { v.addresses = addresses })
	v.open("/a", "address has changed")
	v.expectPresses(1)
	v.expectNoPress()
}
