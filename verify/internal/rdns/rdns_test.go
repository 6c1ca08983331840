package rdns

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"go.uber.org/goleak"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/dnstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	ip      = "192.0.2.1"
	reverse = "1.2.0.192.in-addr.arpa."
	host    = "a.search.example"
)

func confirm(t *testing.T, ip string, servers ...*dnstest.Server) (Answer, error) {
	return clientOf(t, 5*time.Second, servers...).Confirm(t.Context(), netip.MustParseAddr(ip), []string{"search.example."})
}

func clientOf(t *testing.T, patience time.Duration, servers ...*dnstest.Server) *Client {
	var addrs []string
	for _, server := range servers {
		addrs = append(addrs, server.Addr())
	}
	client, err := NewClient(addrs, patience)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func delegate(s *dnstest.Server) {
	s.Record(reverse + " CNAME 1.0/25.2.0.192.in-addr.arpa.")
	s.Record("1.0/25.2.0.192.in-addr.arpa. PTR " + host + ".")
	s.Forward(host, ip)
}

func TestClearAnswers(t *testing.T) {
	for name, tc := range map[string]struct {
		setUp func(*dnstest.Server)
		want  Outcome
	}{
		"confirmed":           {func(s *dnstest.Server) { s.Host(host, ip) }, Confirmed},
		"in another case":     {func(s *dnstest.Server) { s.Host("A.Search.EXAMPLE", ip) }, Confirmed},
		"no name":             {func(*dnstest.Server) {}, NoName},
		"no PTR at the name":  {func(s *dnstest.Server) { s.Record(reverse + " TXT x") }, NoName},
		"another domain":      {func(s *dnstest.Server) { s.Host("vps.hosting.example", ip) }, Foreign},
		"a look-alike":        {func(s *dnstest.Server) { s.Host("a.notsearch.example", ip) }, Foreign},
		"an escaped dot":      {func(s *dnstest.Server) { s.Host(`evil\.search.example`, ip) }, Foreign},
		"a forged PTR":        {func(s *dnstest.Server) { s.PTR(ip, host) }, Unconfirmed},
		"someone else's name": {func(s *dnstest.Server) { s.PTR(ip, host); s.Forward(host, "192.0.2.2") }, Unconfirmed},
		"one name fits and another resolves": {func(s *dnstest.Server) {
			s.PTR(ip, host)
			s.Host("vps.hosting.example", ip)
		}, Unconfirmed},
		"one name fails and the next resolves": {func(s *dnstest.Server) {
			s.PTR(ip, "b.search.example")
			s.Fail("b.search.example")
			s.Host(host, ip)
		}, Confirmed},
		"a name that is an alias": {func(s *dnstest.Server) {
			s.PTR(ip, host)
			s.Record(host + ". CNAME pool.hosting.example.")
			s.Forward("pool.hosting.example", ip)
		}, Confirmed},
		"delegated": {delegate, Confirmed},
		"delegated, by a resolver that stops at the alias": {func(s *dnstest.Server) {
			delegate(s)
			s.Tamper(func(_, reply *dns.Msg) { reply.Answer = reply.Answer[:1] })
		}, Confirmed},
		"delegated, by a forwarder that denies a name with a slash": {func(s *dnstest.Server) {
			delegate(s)
			s.Tamper(func(query, reply *dns.Msg) {
				if strings.Contains(query.Question[0].Name, "/") {
					reply.Rcode, reply.Answer = dns.RcodeNameError, nil
				}
			})
		}, Confirmed},
		"a pool of addresses, by a forwarder that cuts a reply and does not say so": {func(s *dnstest.Server) {
			for i := range 40 {
				s.Forward(host, fmt.Sprint("198.51.100.", i))
			}
			s.Host(host, ip)
			s.Tamper(func(query, reply *dns.Msg) {
				if query.IsEdns0() == nil {
					reply.Truncate(dns.MinMsgSize)
					reply.Truncated = false
				}
			})
		}, Confirmed},
		"too long for UDP": {func(s *dnstest.Server) {
			for i := range 60 {
				s.PTR(ip, fmt.Sprintf("%s%d.hosting.example", strings.Repeat("x", 50), i))
			}
			s.Host(host, ip)
		}, Confirmed},
		"a resolver without EDNS": {func(s *dnstest.Server) {
			s.Host(host, ip)
			s.Tamper(func(query, reply *dns.Msg) {
				if query.IsEdns0() != nil {
					reply.Rcode, reply.Question, reply.Answer = dns.RcodeFormatError, nil, nil
				}
			})
		}, Confirmed},
		"a record of another name": {func(s *dnstest.Server) {
			s.PTR(ip, host)
			stray, _ := dns.NewRR("b.search.example. A " + ip)
			s.Tamper(func(_, reply *dns.Msg) { reply.Answer = append(reply.Answer, stray) })
		}, Unconfirmed},
	} {
		t.Run(name, func(t *testing.T) {
			s := dnstest.Start(t)
			tc.setUp(s)
			if got, err := confirm(t, ip, s); err != nil || got.Outcome != tc.want || got.TTL != dnstest.TTL*time.Second {
				t.Errorf("got %+v, %v; want outcome %q", got, err, tc.want)
			}
		})
	}
}

func TestIPv6AndTheShortestTTL(t *testing.T) {
	s := dnstest.Start(t)
	s.PTR("2001:db8::1", host)
	s.Record(host + ". 90 AAAA 2001:db8::1")
	if got, err := confirm(t, "2001:db8::1", s); err != nil || got != (Answer{Confirmed, host, 90 * time.Second}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFailuresAreNotDenials(t *testing.T) {
	tamper := func(change func(*dns.Msg)) func(*dnstest.Server) {
		return func(s *dnstest.Server) { s.Tamper(func(_, reply *dns.Msg) { change(reply) }) }
	}
	for name, setUp := range map[string]func(*dnstest.Server){
		"SERVFAIL":          func(s *dnstest.Server) { s.Fail(ip) },
		"SERVFAIL, forward": func(s *dnstest.Server) { s.PTR(ip, host); s.Fail(host) },
		"a loop of aliases": func(s *dnstest.Server) { s.Record(reverse + " CNAME " + reverse) },
		"REFUSED":           tamper(func(m *dns.Msg) { m.Rcode = dns.RcodeRefused }),
		"only a header":     tamper(func(m *dns.Msg) { m.Question, m.Ns = nil, nil }),
		"another question":  tamper(func(m *dns.Msg) { m.Question[0].Name = "other.example." }),
		"an echo":           tamper(func(m *dns.Msg) { m.Response = false }),
		"always cut off":    tamper(func(m *dns.Msg) { m.Truncated = true }),
		"a referral":        tamper(func(m *dns.Msg) { m.Rcode, m.RecursionAvailable = dns.RcodeSuccess, false }),
		"too many names": func(s *dnstest.Server) {
			for i := range 2 * maxNames {
				s.PTR(ip, fmt.Sprint(i, host))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := dnstest.Start(t)
			setUp(s)
			if got, err := confirm(t, ip, s); err == nil || s.Queries() > 1+maxNames {
				t.Errorf("got %+v, %v after %d queries", got, err, s.Queries())
			}
		})
	}
}

func TestSilenceIsAFailure(t *testing.T) {
	s := dnstest.Start(t)
	s.Silence(true)
	if got, err := clientOf(t, 10*time.Millisecond, s).Confirm(t.Context(), netip.MustParseAddr(ip), []string{"."}); err == nil {
		t.Errorf("got %+v", got)
	}
}

func TestFailover(t *testing.T) {
	silent, failing, good := dnstest.Start(t), dnstest.Start(t), dnstest.Start(t)
	silent.Silence(true)
	failing.Fail(ip)
	good.Host(host, ip)
	client := clientOf(t, 3*time.Second, silent, failing, good)
	for range 3 {
		if got, err := client.Confirm(t.Context(), netip.MustParseAddr(ip), []string{"."}); err != nil || got.Outcome != Confirmed {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
	if silent.Queries() > 2 {
		t.Errorf("the silent resolver was asked %d times", silent.Queries())
	}
}

func TestResolverAddresses(t *testing.T) {
	for resolver, want := range map[string]string{
		"192.0.2.1": "192.0.2.1:53", "2001:db8::1": "[2001:db8::1]:53", "[::1]": "[::1]:53",
		"[::1]:5353": "[::1]:5353", "unbound:53": "unbound:53",
		"": "", "unbound": "", ":53": "", "192.0.2.1:0": "", "192.0.2.1:dns": "", "192.0.2.256:53": "", "udp://192.0.2.1:53": "",
	} {
		if got, err := hostPort(resolver); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", resolver, got, err, want)
		}
	}
}

// Discovery only reads the settings: no query is sent.
func TestTheSystemsResolversAreFound(t *testing.T) {
	servers := systemServers()
	if len(servers) == 0 {
		t.Fatal("none found")
	}
	for _, server := range servers {
		if _, err := netip.ParseAddrPort(server); err != nil {
			t.Error(err)
		}
	}
}
