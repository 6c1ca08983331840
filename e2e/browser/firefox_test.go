package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

// firefox speaks Marionette, which is WebDriver's commands as JSON over a socket, and needs no driver program.
type firefox struct {
	conn net.Conn
	in   *bufio.Reader
}

type object = map[string]any

func launchFirefox(t *testing.T, b *browser, with settings) driver {
	program, profile := gt.Need(t, "firefox-esr", "firefox"), t.TempDir()
	preferences := object{
		"marionette.port": 0, "javascript.enabled": !with.noScripts,
		"network.proxy.type": 1, "network.proxy.socks": "127.0.0.1", "network.proxy.socks_port": b.Addr().(*net.TCPAddr).Port,
		"network.proxy.socks5_remote_dns": true, "network.proxy.failover_direct": false, "network.proxy.allow_bypass": false,
		"browser.download.folderList": 2, "browser.download.dir": b.downloads, "browser.download.alwaysOpenPanel": false,
		"dom.security.https_first": false, "dom.ipc.processPrelaunch.enabled": false,
		// Its calls home, which the proxy would refuse in any case.
		"network.dns.disabled": true, "network.trr.mode": 5, "network.captive-portal-service.enabled": false,
		"network.connectivity-service.enabled": false, "datareporting.policy.dataSubmissionEnabled": false,
		"toolkit.telemetry.enabled": false, "app.normandy.enabled": false, "app.update.disabledForTesting": true,
		"extensions.update.enabled": false, "browser.safebrowsing.downloads.enabled": false, "dom.push.connection.enabled": false,
	}
	if with.noCookies {
		const rejectAll = 2
		preferences["network.cookie.cookieBehavior"] = rejectAll
	}
	var file strings.Builder
	for name, value := range preferences {
		fmt.Fprintf(&file, "user_pref(%q, %#v);\n", name, value)
	}
	gt.Must(t, os.WriteFile(filepath.Join(profile, "user.js"), []byte(file.String()), 0o600))

	cmd := exec.Command(program, "--headless", "--marionette", "--remote-allow-system-access", "--no-remote", "--profile", profile)
	cmd.Env = append(os.Environ(), "HOME="+profile, "MOZ_CRASHREPORTER_DISABLE=1")
	gt.Must(t, cmd.Start())
	f := new(firefox)
	t.Cleanup(func() {
		// Asked to quit, it also ends its children, which write to the profile.
		if f.conn == nil || f.call("Marionette:Quit", object{}, nil) != nil {
			_ = cmd.Process.Kill()
		}
		_ = cmd.Wait()
	})
	gt.Eventually(t, "Firefox to listen", func() bool {
		port, err := os.ReadFile(filepath.Join(profile, "MarionetteActivePort"))
		if err == nil {
			f.conn, err = net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
		}
		return err == nil
	})
	f.in = bufio.NewReader(f.conn)
	gt.Must(t, f.receive(new(object)))
	gt.Must(t, f.call("WebDriver:NewSession", object{"acceptInsecureCerts": true, "pageLoadStrategy": "none"}, nil))
	if with.undriven {
		// No preference does this. Pages learn of Marionette from data that the main process shares.
		const hide = `const shared = Services.ppmm.sharedData;
			for (const key of [...shared.keys()]) if (/^(Marionette|RemoteAgent):/.test(key) && shared.get(key) === true) shared.set(key, false);
			shared.flush()`
		gt.Must(t, f.call("Marionette:SetContext", object{"value": "chrome"}, nil))
		gt.Must(t, f.call("WebDriver:ExecuteScript", object{"script": hide}, nil))
		gt.Must(t, f.call("Marionette:SetContext", object{"value": "content"}, nil))
	}
	return f
}

func (f *firefox) receive(into any) error {
	var size int
	if _, err := fmt.Fscanf(f.in, "%d:", &size); err != nil {
		return err
	}
	message := make([]byte, size)
	if _, err := io.ReadFull(f.in, message); err != nil {
		return err
	}
	return json.Unmarshal(message, into)
}

func (f *firefox) call(command string, parameters object, result any) error {
	message, err := json.Marshal([]any{0, 1, command, parameters})
	if err != nil {
		return err
	}
	if err := f.conn.SetDeadline(time.Now().Add(2 * time.Minute)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(f.conn, "%d:%s", len(message), message); err != nil {
		return err
	}
	var failure struct{ Error, Message string }
	if err := f.receive(&[]any{nil, nil, &failure, result}); err != nil {
		return err
	}
	if failure.Error != "" {
		return fmt.Errorf("%s: %s: %s", command, failure.Error, failure.Message)
	}
	return nil
}

func (f *firefox) newTab() error {
	var tab struct{ Handle string }
	if err := f.call("WebDriver:SwitchToFrame", object{}, nil); err != nil {
		return err
	}
	if err := f.call("WebDriver:NewWindow", object{"type": "tab"}, &tab); err != nil {
		return err
	}
	if err := f.call("WebDriver:CloseWindow", object{}, nil); err != nil {
		return err
	}
	return f.call("WebDriver:SwitchToWindow", object{"handle": tab.Handle}, nil)
}

func (f *firefox) goTo(url string) error {
	return f.call("WebDriver:Navigate", object{"url": url}, nil)
}

func (f *firefox) eval(expression string) (string, error) {
	var result struct{ Value string }
	err := f.call("WebDriver:ExecuteScript", object{"script": "return String(" + expression + ")", "sandbox": "default"}, &result)
	return result.Value, err
}

func (f *firefox) click(selector string) error {
	var found struct {
		Value struct {
			ID string `json:"element-6066-11e4-a52e-4f735466cecf"`
		}
	}
	if err := f.call("WebDriver:FindElement", object{"using": "css selector", "value": selector}, &found); err != nil {
		return err
	}
	return f.call("WebDriver:ElementClick", object{"id": found.Value.ID}, nil)
}

func (f *firefox) enterFrame() error { return f.call("WebDriver:SwitchToFrame", object{"id": 0}, nil) }

func (f *firefox) back() error { return f.call("WebDriver:Back", object{}, nil) }

func (f *firefox) reloadWithShift() error {
	_, err := f.eval("location.reload(true)")
	return err
}
