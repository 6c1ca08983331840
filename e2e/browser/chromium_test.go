package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

type chromium struct {
	process, tab context.Context
	closeTab     context.CancelFunc
	inFrame      bool
}

// startChromium returns the first tab of a Chromium that reaches only loopback, under the name that it has with a window.
func startChromium(t *testing.T, more ...chromedp.ExecAllocatorOption) context.Context {
	program := gt.Need(t, "chromium", "chromium-browser", "google-chrome")
	version := regexp.MustCompile(`\d+`).FindString(gt.Run(t, exec.Command(program, "--version")).Out)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.UserAgent(strings.Replace(gt.Chrome, "140", version, 1)),
		chromedp.IgnoreCertErrors, chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(options, more...)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	gt.Must(t, chromedp.Do(ctx))
	return ctx
}

func launchChromium(t *testing.T, b *browser, with settings) driver {
	const allow, block = 1, 2
	setting := map[bool]int{false: allow, true: block}
	profile := t.TempDir()
	preferences := fmt.Sprintf(`{"download": {"default_directory": %q}, "profile": {"default_content_setting_values": {"javascript": %d, "cookies": %d}}}`,
		b.downloads, setting[with.noScripts], setting[with.noCookies])
	gt.Must(t, os.Mkdir(filepath.Join(profile, "Default"), 0o700))
	gt.Must(t, os.WriteFile(filepath.Join(profile, "Default", "Preferences"), []byte(preferences), 0o600))
	c := &chromium{closeTab: func() {}, process: startChromium(t, chromedp.UserDataDir(profile), chromedp.ProxyServer("socks5://"+b.Addr().String()),
		chromedp.Flag("enable-automation", !with.undriven), chromedp.Flag("disable-blink-features", map[bool]string{true: "AutomationControlled"}[with.undriven]),
		// Another site's frame is otherwise a target of its own.
		chromedp.Flag("disable-site-isolation-trials", true))}
	// Asked to quit, it also ends its children, which write to the profile.
	t.Cleanup(func() { _ = chromedp.Cancel(c.process) })
	return c
}

func (c *chromium) newTab() error {
	c.closeTab()
	c.tab, c.closeTab = chromedp.NewContext(c.process)
	c.inFrame = false
	return chromedp.Do(c.tab)
}

func (c *chromium) goTo(url string) error {
	_, err := chromedp.Call(c.tab, cdppage.Navigate, cdppage.NavigateParams{URL: url})
	return err
}

func (c *chromium) eval(expression string) (string, error) {
	var world runtime.ExecutionContextID
	if c.inFrame {
		frames, err := chromedp.Call(c.tab, cdppage.GetFrameTree, cdp.Empty{})
		if err != nil || len(frames.FrameTree.ChildFrames) == 0 {
			return "", errors.Join(errors.New("no frame"), err)
		}
		made, err := chromedp.Call(c.tab, cdppage.CreateIsolatedWorld, cdppage.CreateIsolatedWorldParams{FrameID: frames.FrameTree.ChildFrames[0].Frame.ID})
		if err != nil {
			return "", err
		}
		world = made.ExecutionContextID
	}
	return chromedp.Run(c.tab, chromedp.Evaluate[string]("String("+expression+")", func(p *runtime.EvaluateParams) { p.ContextID = world }))
}

func (c *chromium) click(selector string) error {
	middle, err := c.eval(fmt.Sprintf("(r => (r.x + r.width/2) + ' ' + (r.y + r.height/2))(document.querySelector(%q).getBoundingClientRect())", selector))
	if err != nil {
		return err
	}
	var x, y float64
	if _, err := fmt.Sscan(middle, &x, &y); err != nil {
		return err
	}
	return chromedp.Do(c.tab, chromedp.MouseClickXY(x, y))
}

func (c *chromium) enterFrame() error {
	c.inFrame = true
	return nil
}

func (c *chromium) back() error {
	history, err := chromedp.Run(c.tab, chromedp.NavigationEntries())
	if err != nil {
		return err
	}
	_, err = chromedp.Call(c.tab, cdppage.NavigateToHistoryEntry, cdppage.NavigateToHistoryEntryParams{EntryID: history.Entries[history.CurrentIndex-1].ID})
	return err
}

func (c *chromium) reloadWithShift() error {
	_, err := chromedp.Call(c.tab, cdppage.Reload, cdppage.ReloadParams{IgnoreCache: new(true)})
	return err
}
