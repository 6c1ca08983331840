package agent

import (
	"slices"
	"strings"
	"testing"
)

func withEveryMethod(name string) Amendment {
	return Amendment{
		Name:           name,
		DNS:            []string{"Crawl.Partner.Example."},
		Addresses:      []string{"192.0.2.0/24"},
		AddressLists:   []string{"http://partner.example/list"},
		SignatureAgent: "https://partner.example",
	}
}

func TestNewCrawler(t *testing.T) {
	c := newCatalog(t, withEveryMethod("PartnerBot"))
	e := c.Classify("partnerbot/3.0", nil).Entry
	if e == nil || !slices.Contains(c.Entries(), e) || e.Purpose != Other || !e.Custom || len(e.CustomSignatureAgents) != 1 || !e.Lists[0].Custom {
		t.Fatalf("got %+v", e)
	}
	if !slices.Equal(e.DNS, []string{"crawl.partner.example"}) || !slices.Equal(e.RobotsNames, []string{"PartnerBot"}) {
		t.Errorf("got %+v", e)
	}
}

func TestNameBesideATokenStillNeedsProof(t *testing.T) {
	a := withEveryMethod("Partner")
	a.Tokens = []string{"JobFetch"}
	c := newCatalog(t, a)
	for _, ua := range []string{"JobFetch/1", "Partner/1"} {
		if id := c.Classify(ua, NewNames([]string{"Partner"})); id.Entry != c.Lookup("Partner") {
			t.Errorf("%q is %s", ua, summary(id))
		}
	}
}

func TestWhichOfTheOwnersMethodsRefute(t *testing.T) {
	for name, want := range map[string]struct{ dns, addresses, lists bool }{
		"PartnerBot": {true, true, true},
		"DotBot":     {true, true, true},
		"Amazonbot":  {},
		"Bytespider": {},
		"CCBot":      {},
		"Googlebot":  {dns: true},
		"GPTBot":     {addresses: true, lists: true},
	} {
		e := newCatalog(t, withEveryMethod(name)).Lookup(name)
		if e.DNSComplete != want.dns || e.AddressesComplete != want.addresses || e.ListsComplete != want.lists {
			t.Errorf("%s: got %+v, want %+v", name, e, want)
		}
	}
}

func TestAmendmentAddsToOneCatalogOnly(t *testing.T) {
	a := withEveryMethod("GOOGLEBOT")
	a.Purpose = AITraining
	e := newCatalog(t, a).Classify(googlebot, nil).Entry
	if e.Name != "Googlebot" || e.Purpose != AITraining || len(e.DNS) != 2 || len(e.Lists) != 2 {
		t.Errorf("amended: %+v", e)
	}
	if e := newCatalog(t).Lookup("Googlebot"); e.Custom || e.Purpose != Search || len(e.DNS) != 1 || len(e.Lists) != 1 {
		t.Errorf("the next catalogue: %+v", e)
	}
}

func TestOwnersTokensWin(t *testing.T) {
	c := newCatalog(t, Amendment{Name: "Ours", Tokens: []string{"curl", "in house"}, Purpose: Monitor}, Amendment{Name: "Pinterest"})
	for ua, want := range map[string]string{
		"curl/8":                    "Ours",
		googlebot + " In House/1":   "Ours",
		"Heron (like curl)":         "Heron",
		"Pinterest/3":               "Pinterest",
		iPhone + " [Pinterest/iOS]": "",
	} {
		if got := c.Classify(ua, nil).Name; got != want {
			t.Errorf("%q is %q, want %q", ua, got, want)
		}
	}
}

func TestBadAmendments(t *testing.T) {
	for want, amendments := range map[string][]Amendment{
		"a name needs":     {{Name: "*"}},
		"at most 64":       {{Name: strings.Repeat("a", 65)}},
		"needs a letter":   {{Name: "Heron", Tokens: []string{"/"}}},
		"browsers send it": {{Name: "Heron", Tokens: []string{"Mozilla/5.0"}}},
		"given twice":      {{Name: "Googlebot"}, {Name: "googlebot"}},
		"bad dns":          {{Name: "Heron", DNS: []string{"com"}}},
		"bad address ":     {{Name: "Heron", Addresses: []string{"::ffff:192.0.2.0/120"}}},
		"bad address_list": {{Name: "Heron", AddressLists: []string{"list.txt"}}},
		"bad signature":    {{Name: "Heron", SignatureAgent: "heron.example"}},
		"has it already":   {{Name: "Heron"}, {Name: "Egret", Tokens: []string{"HERON"}}},
	} {
		if _, err := NewCatalog(amendments...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
