package browser

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

// visitOverTLS starts a Caddy that ends TLS itself, trusts no proxy, and closes the whole shop to bots.
// It learns the reader's address from a PROXY line.
func visitOverTLS(t *testing.T, b *browser, options string) *trip {
	v := &trip{browser: b, t: t, host: b.newDomain()}
	v.url = "https://" + v.host
	v.caddy = gt.Start(t, gt.Setup{NoProxy: true, Caddyfile: fmt.Sprintf(`{
	servers {
		listener_wrappers {
			proxy_protocol {
				allow 127.0.0.1/32
			}
			tls
		}
	}
}
%s {
	tls internal
	log
	gatekeeper {
		%s
	}
	reverse_proxy %s
}`, v.host, options, startShop(t, "User-agent: *\nDisallow: /\n"))})
	v.caddy.AwaitLog("certificate obtained successfully")
	return v
}

// dialAsReader connects to a server that expects a PROXY line.
func dialAsReader(address string) route {
	return func(uint16) (net.Conn, error) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_, err = fmt.Fprintf(conn, "PROXY TCP4 %s 127.0.0.1 50000 443\r\n", reader)
		}
		return conn, err
	}
}

// visitInspected puts nginx in the way, which ends the browser's TLS and starts its own, as a company's firewall does.
func visitInspected(t *testing.T, b *browser, directives string) *trip {
	nginx := gt.Need(t, "nginx", "/usr/sbin/nginx")
	// One strike would be a ban.
	v := visitOverTLS(t, b, "ban {\nafter 1/1h\n}")
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	certificate := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	gt.Must(t, err)
	gt.Must(t, os.WriteFile(v.caddy.Path("nginx.pem"), append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))

	// Its HTTP proxy cannot send a PROXY line, so the way on to Caddy is through a relay that adds one.
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	gt.Must(t, err)
	accept(t, relay, func(conn net.Conn) {
		if server, err := dialAsReader(v.caddy.Addr())(0); err == nil {
			splice(conn, conn, server)
		}
	})
	socket := v.caddy.Path("nginx.sock")
	gt.Must(t, os.WriteFile(v.caddy.Path("nginx.conf"), fmt.Appendf(nil, `daemon off; master_process off; pid nginx.pid; events {}
http {
	access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
	server {
		listen unix:%s ssl; ssl_certificate nginx.pem; ssl_certificate_key nginx.pem;
		location / {
			proxy_pass https://%s; proxy_http_version 1.1; proxy_ssl_server_name on; proxy_ssl_name $host;
			proxy_set_header Host $host; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection $http_connection;
			%s
		}
	}
}`, socket, relay.Addr(), directives), 0o600))
	cmd := exec.CommandContext(t.Context(), nginx, "-p", v.caddy.Home, "-c", "nginx.conf", "-e", "nginx.log")
	gt.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	toNginx := func(uint16) (net.Conn, error) { return net.Dial("unix", socket) }
	gt.Must(t, poll(func() error {
		conn, err := toNginx(0)
		if err == nil {
			conn.Close()
		}
		return err
	}))
	b.connect(v.host, toNginx)
	return v
}

// expectLogged counts the lines of the access log that hold text.
func (v *trip) expectLogged(text string, want int) {
	v.t.Helper()
	gt.Must(v.t, poll(func() error {
		var found []string
		for line := range strings.Lines(v.caddy.Log()) {
			if strings.Contains(line, "handled request") && strings.Contains(line, text) {
				found = append(found, line)
			}
		}
		if len(found) != want {
			return fmt.Errorf("%d requests hold %s, want %d:\n%s", len(found), text, want, strings.Join(found, ""))
		}
		return nil
	}))
}

func (v *trip) useEverything() {
	v.t.Helper()
	v.follow("#next", "/private/next An article")
	v.follow("#send", "/private/form An article")
	v.open("/a", "An article")
	gt.Must(v.t, v.click("#save"))
	v.expectDownload("saved.zip")
	gt.Must(v.t, v.click("#file"))
	v.expectDownload("report.zip")
	v.open("/app?source=wss://"+v.host+"/api/socket", data)
	v.open("/player", "[loaded]")
	v.installWorker("/relaying.js")
	v.open("/b", "An article")
	v.reload("An article")
}

func aBrowserIsNeverRefusedOverRealTLS(t *testing.T, b *browser) {
	// Under strict, any evidence of a disguise is a refusal.
	v := visitOverTLS(t, b, "strict")
	b.connect(v.host, dialAsReader(v.caddy.Addr()))
	v.open("/first", "An article")
	v.expectTrue(`performance.getEntriesByType("navigation")[0].nextHopProtocol == "h2" && !navigator.userAgent.includes("Headless")`)
	v.useEverything()
	gt.Contains(t, v.caddy.Log(), `"client_ip":"`+reader)
	v.expectLogged("Gatekeeper-Reason", 0)
	v.expectLogged(`"disguise"`, 0)
}

func aReaderBehindTLSInspectionNeedsNoClick(t *testing.T, b *browser) {
	v := visitInspected(t, b, "")
	v.open("/first#sec", "/first#sec An article")
	v.useEverything()
	v.expectLogged("Gatekeeper-Reason", 1)
	v.expectLogged(`"uri":"/first?gatekeeper-continue`, 1)
	gt.Contains(t, v.caddy.Gatekeeper("why", reader), "TLS inspection")
	gt.Contains(t, v.caddy.Gatekeeper("bans"), "No address is banned")
}

func aDroppedCookieNeedsNoClick(t *testing.T, b *browser) {
	v := visitInspected(t, b, "proxy_hide_header Set-Cookie;")
	v.open("/a", "/a An article")
	v.follow("#next", "/private/next An article")
	v.expectLogged("gatekeeper-continue", 1)
}
