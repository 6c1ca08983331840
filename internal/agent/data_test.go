package agent

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func loadBuiltIns(tb testing.TB) []definition {
	tb.Helper()
	bots, err := builtIns()
	if err != nil {
		tb.Fatal(err)
	}
	return bots
}

func TestCatalogueNamesAndTokensAreUnique(t *testing.T) {
	names, tokens := map[string]bool{}, map[string]string{}
	for _, bot := range loadBuiltIns(t) {
		name := bot.Name
		if names[strings.ToLower(name)] || name == "" || len(name) > maxName || bot.Purpose == NoPurpose {
			t.Errorf("%q: the name is taken, empty or too long, or there is no purpose", name)
		}
		names[strings.ToLower(name)] = true
		for _, token := range slices.Concat(bot.Tokens, bot.OwnDeviceTokens) {
			if other, taken := tokens[strings.ToLower(token)]; taken {
				t.Errorf("%s and %s share the token %q", name, other, token)
			}
			tokens[strings.ToLower(token)] = name
			if token != trimToWords(token) || vocabulary.get(token) != nil {
				t.Errorf("%s: the token %q has punctuation at an end, or people send it", name, token)
			}
		}
	}
}

func TestEveryListOfWordsHasAMeaning(t *testing.T) {
	if got, want := slices.Sorted(maps.Keys(words.Roles)), slices.Sorted(maps.Keys(roleLists)); !slices.Equal(got, want) {
		t.Errorf("roles %q, want %q", got, want)
	}
	if got, want := slices.Sorted(maps.Keys(words.Stems)), slices.Sorted(maps.Keys(hintLists)); !slices.Equal(got, want) {
		t.Errorf("hints %q, want %q", got, want)
	}
	for name, list := range words.Roles {
		for _, word := range list {
			if known := vocabulary.get(word); known == nil || known.value.role != roleLists[name] {
				t.Errorf("%q has punctuation at an end, or is in a second list", word)
			}
		}
	}
}

func TestEveryTokenFindsItsEntry(t *testing.T) {
	c := newCatalog(t)
	for i, bot := range loadBuiltIns(t) {
		e := c.Entries()[i]
		if c.Lookup(strings.ToUpper(e.Name)) != e || len(e.RobotsNames) == 0 {
			t.Errorf("%s: not found by name, or without a robots.txt name", e.Name)
		}
		for _, token := range bot.Tokens {
			for _, ua := range []string{token, token + "/1.0", "Mozilla/5.0 (compatible; " + token + "/1.0; +https://a.example)"} {
				if id := c.Classify(ua, nil); id.Entry != e {
					t.Errorf("%q is %s, want %s", ua, summary(id), e.Name)
				}
			}
		}
	}
}

func TestCatalogueProofIsSafe(t *testing.T) {
	// Anyone can rent a machine whose PTR name is under one of these.
	rented := strings.Fields(`googleusercontent.com appspot.com amazonaws.com cloudfront.net azure.com cloudapp.net
		azurewebsites.net linode.com linodeusercontent.com vultrusercontent.com your-server.de ovh.net oraclecloud.com
		yandexcloud.net hwclouds-dns.com herokuapp.com fly.dev workers.dev`)
	for _, e := range newCatalog(t).Entries() {
		for _, domain := range e.DNS {
			overlaps := func(r string) bool {
				return strings.HasSuffix("."+domain, "."+r) || strings.HasSuffix(r, "."+domain)
			}
			if slices.ContainsFunc(rented, overlaps) || !strings.Contains(domain, ".") || domain != strings.ToLower(domain) {
				t.Errorf("%s: unsafe domain %q", e.Name, domain)
			}
		}
		urls := slices.Clone(e.SignatureAgents)
		for _, list := range e.Lists {
			urls = append(urls, list.URL)
			wholeCloud := strings.Contains(list.URL, "amazonaws.com") || strings.Contains(list.URL, "api.github.com")
			if wholeCloud && !strings.Contains(list.Filter, "=") {
				t.Errorf("%s: %s needs a filter", e.Name, list.URL)
			}
		}
		for _, text := range urls {
			if u, err := url.Parse(text); err != nil || u.Scheme != "https" || u.Host == "" {
				t.Errorf("%s: %q is no HTTPS URL", e.Name, text)
			}
		}
		if e.Refutable() && (e.Purpose.Helps() || e.Purpose == AIUser) {
			t.Errorf("%s acts for a person, and must not be refutable", e.Name)
		}
		if (e.DNSComplete || e.DNSCompleteIPv4Only) && len(e.DNS) == 0 || e.ListsComplete && len(e.Lists) == 0 {
			t.Errorf("%s: a complete method is empty", e.Name)
		}
	}
}

func TestKnownGapsDoNotRefute(t *testing.T) {
	c := newCatalog(t)
	for _, name := range []string{"Baiduspider", "Amazonbot", "meta-externalagent", "Bytespider", "MJ12bot", "Qwantbot"} {
		if c.Lookup(name).Refutable() {
			t.Errorf("%s is refutable", name)
		}
	}
	if e := c.Lookup("bingbot"); !e.DNSComplete || e.ListsComplete {
		t.Error("only DNS may refute bingbot")
	}
	if e := c.Lookup("CCBot"); e.DNSComplete || !e.DNSCompleteIPv4Only {
		t.Error("DNS may refute CCBot only over IPv4")
	}
	if slices.Contains(c.Lookup("Googlebot").DNS, "google.com") {
		t.Error("Google's proxies would verify as Googlebot")
	}
}

func TestMistakesInTheCatalogueAreReported(t *testing.T) {
	for _, line := range []string{`purpose = "ai"`, `complete = "yes"`, `tokns = ["a"]`, `addresses = ["192.0.2"]`} {
		if _, err := parseCatalogue("[[group]]\nnames = [\"Heron\"]\n" + line); err == nil {
			t.Errorf("%s was accepted", line)
		}
	}
}

func TestSearchEnginesFollowTheGroupsThatTheyDocument(t *testing.T) {
	c := newCatalog(t)
	for name, want := range map[string]string{
		"Kagibot":                  "Kagibot, else Googlebot",
		"ImagesiftBot":             "ImagesiftBot, else Googlebot",
		"YandexRenderResourcesBot": "YandexRenderResourcesBot Yandex",
		"YandexAdNet":              "YandexAdNet Yandex",
		"YandexScreenshotBot":      "YandexScreenshotBot Yandex, not *",
		"YandexVideoParser":        "YandexVideoParser Yandex, not *",
		"YandexMarket":             "YandexMarket Yandex, not *",
		"YandexComBot":             "YandexComBot Yandex, not *",
		"YaDirectFetcher":          "YaDirectFetcher, not *",
		"YandexDirectDyn":          "YandexDirectDyn, not *",
		"YandexSearchShop":         "YandexSearchShop",
		"YandexForDomain":          "YandexForDomain",
		"YandexUserproxy":          "YandexUserproxy",
		"Google-CWS":               "Google-CWS",
		"Google-Pinpoint":          "Google-Pinpoint",
	} {
		e := c.Classify("Mozilla/5.0 (compatible; "+name+"/1.0)", nil).Entry
		if e == nil {
			t.Errorf("%s has no entry", name)
			continue
		}
		got := strings.Join(e.RobotsNames, " ")
		if len(e.FallbackNames) > 0 {
			got += ", else " + strings.Join(e.FallbackNames, " ")
		}
		if e.IgnoresStar {
			got += ", not *"
		}
		if got != want {
			t.Errorf("%s follows %s, want %s", name, got, want)
		}
	}
}

func TestBingIsRefutedOnlyByItsDNSAndItsListTogether(t *testing.T) {
	c := newCatalog(t)
	for _, name := range []string{"bingbot", "msnbot", "adidxbot"} {
		if e := c.Lookup(name); len(e.Lists) == 0 || !e.ListsExtendDNS {
			t.Errorf("%s: %+v", name, e.Methods)
		}
	}
}

func TestBotsThatShareASignerAllListIt(t *testing.T) {
	c := newCatalog(t)
	for _, name := range []string{"Barkrowler", "IbouBot", "ibou-search"} {
		if got := c.Lookup(name).SignatureAgents; !slices.Equal(got, []string{"https://ibou.io"}) {
			t.Errorf("%s signs as %q", name, got)
		}
	}
}
