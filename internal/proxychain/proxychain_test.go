package proxychain

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/directory"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func TestDirectReadersHideNoProxyForLong(t *testing.T) {
	verifier, err := verify.New(verify.Options{Offline: true, Resolvers: []string{"127.0.0.1:1"}, NoCatalogDownloads: true})
	if err != nil {
		t.Fatal(err)
	}
	defer verifier.Close()
	var w Watch
	now, told := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC), "[]"
	// Three readers come through the proxy, or directly if it is empty.
	come := func(proxy, want string) {
		t.Helper()
		for n := range enoughVisitors {
			reader := fmt.Sprint("203.0.113.", n+1)
			v := &visit.Visit{Request: visit.Request{Time: now, Peer: netip.MustParseAddr(reader)}, Client: visit.Client{Reader: true}}
			if proxy != "" {
				v.Peer, v.Header = netip.MustParseAddr(proxy), http.Header{clientip.ForwardedFor: {reader}}
			}
			if clientip.Public(v.Peer) {
				v.Address = v.Peer
			}
			w.See(v, &directory.Directory{Verifier: verifier}, func(proxies []netip.Addr) { told = fmt.Sprint(proxies) })
		}
		if told != want {
			t.Errorf("through %q: the proxies are %s, want %s", proxy, told, want)
		}
	}
	come("", "[]")
	come("198.51.100.1", "[]")
	come("10.0.0.1", "[10.0.0.1]")
	now = now.Add(period)
	come("198.51.100.1", "[198.51.100.1 10.0.0.1]")
	come("", "[10.0.0.1]")
}
