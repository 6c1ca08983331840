package plugin

import (
	"net/netip"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/dnstest"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func TestProofFindingsNameTheCauseAndTheMend(t *testing.T) {
	server := dnstest.Start(t)
	a := &App{ProofOptions: ProofOptions{Resolvers: []string{server.Addr()}, CatalogDownloads: new(bool), VerifyTimeout: policy.Duration(time.Minute)}}
	var err error
	if a.directory, err = a.NewDirectory(verify.Options{}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.directory.Verifier.Close)
	if got := a.proofFindings(t.Context(), true); len(got) != 0 {
		t.Fatalf("a resolver that knows no name is sound, but got %+v", got)
	}

	server.Tamper(func(_, reply *dns.Msg) { reply.Rcode = dns.RcodeRefused })
	missing := filepath.Join(t.TempDir(), "missing.txt")
	a.directory.Verifier.Networks(missing).Contains(t.Context(), netip.MustParseAddr("192.0.2.1"), time.Now())
	got := a.proofFindings(t.Context(), true)
	if len(got) != 2 || got[0].Code != finding.SilentResolver || !strings.Contains(got[0].Fix, "resolvers ") ||
		got[1].Code != finding.FailingList || !strings.Contains(got[1].Problem, "matches and verifies nobody") || !strings.HasSuffix(got[1].Fix, missing) {
		t.Errorf("got %+v", got)
	}
}
