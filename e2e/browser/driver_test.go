package browser

import (
	"testing"
	"time"
)

// driver works one browser. Nothing in it waits for a page to load, since a page may move on by itself.
type driver interface {
	// newTab replaces the tab that the other methods act on.
	newTab() error
	goTo(url string) error
	// eval returns an expression's value as a string. It works where the page's own scripts are off, too.
	eval(expression string) (string, error)
	// click uses the mouse.
	click(selector string) error
	// enterFrame makes eval and click act on the page's one frame, which must fill the window.
	enterFrame() error
	back() error
	// reloadWithShift goes round any service worker.
	reloadWithShift() error
}

// settings are what a reader may change in a browser.
type settings struct {
	noScripts, noCookies bool
	// undriven makes navigator.webdriver false, as it is for a reader. Otherwise the continue page waits, so that a test can see it.
	undriven bool
}

// browser is a running browser, with the network that it is confined to.
type browser struct {
	driver
	*network
	name      string
	downloads string
}

// inEachBrowser runs cases one after another in one Chromium, and in one Firefox.
func inEachBrowser(t *testing.T, with settings, cases map[string]func(*testing.T, *browser)) {
	for name, launch := range map[string]func(*testing.T, *browser, settings) driver{"chromium": launchChromium, "firefox": launchFirefox} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := &browser{network: newNetwork(t), name: name, downloads: t.TempDir()}
			b.driver = launch(t, b, with)
			for name, run := range cases {
				t.Run(name, func(t *testing.T) {
					if err := b.newTab(); err != nil {
						t.Fatal(err)
					}
					run(t, b)
				})
			}
		})
	}
}

// poll repeats try until it succeeds, and else returns its last error. The deadline only ends a test that hangs.
func poll(try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

const patience = time.Minute
