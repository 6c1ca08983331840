package agent

import (
	"os"
	"strings"
	"testing"
)

const (
	chrome    = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36"
	android   = "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Mobile Safari/537.36"
	firefox   = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
	iPhone    = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1"
	macSafari = "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/17.4 Safari/605.1.15"
	googlebot = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
	inApp     = "Mozilla/5.0 (Linux; Android 10; Titan P8000 Build/QP1A.190711.020; wv) AppleWebKit/537.36 (KHTML, like Gecko) Version/4.0 Chrome/113.0.5672.76 Mobile Safari/537.36 [FB_IAB/FB4A;FBAV/415.0.0.34.107;]"
)

// carelessNames are words that real robots.txt files list and people's browsers send.
var carelessNames = strings.Split("Mozilla,Mozilla/5.0,Safari,Android,Firefox,Opera,Opera Mini,Edge,Chrome,Instagram,Pinterest,"+
	"Google,Yandex,DuckDuckGo,Ecosia,Baidu,Lynx,Samsung,Titan,libwww,Java,Spider,Bot,Mobile,FunWebProducts,DigExt,Links,WhatsApp,Naver,*", ",")

var testSite = NewNames(append([]string{
	"Googlebot", "Googlebot/2.1", "Nexus", "GPTBot", "Bad-Bot", "Download Ninja", "Download", "MSIECrawler", "Feedbin", "ArchiveFriend*",
	"SemrushBot", "SemrushBot-BA", "MyBot", "python-requests", "Lantern", "Twitterbot", "Nutch", "Web Downloader", "WebStripper", "008", "537",
}, carelessNames...))

func newCatalog(tb testing.TB, amendments ...Amendment) *Catalog {
	tb.Helper()
	c, err := NewCatalog(amendments...)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

func readLines(tb testing.TB, path string) []string {
	tb.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return strings.Split(strings.TrimRight(string(text), "\n"), "\n")
}

func people(tb testing.TB) (agents []string) {
	tb.Helper()
	for _, line := range readLines(tb, "testdata/people.txt") {
		if line != "" && line[0] != '#' {
			agents = append(agents, line)
		}
	}
	return agents
}

// summary gives the fields that are set, in a form that a table can hold.
func summary(id Identity) string {
	parts := []string{id.Kind.String(), id.Purpose.String(), id.Name}
	for _, field := range []struct {
		set  bool
		text string
	}{
		{id.Version != "", "v" + id.Version},
		{id.Entry != nil, "listed"},
		{id.RobotsName != "", "robots=" + id.RobotsName},
		{id.CallsItselfBot, "says-bot"},
		{id.OwnDevice, "own-device"},
	} {
		if field.set {
			parts = append(parts, field.text)
		}
	}
	return strings.TrimSpace(strings.Join(parts, " "))
}

var botCases = []struct{ ua, want string }{
	{"", "crawler other"},
	{" - ", "crawler other"},
	{"Mozilla/5.0", "crawler other Mozilla v5.0"},
	{"C4BOT", "crawler other C4BOT says-bot"},

	// The catalogue.
	{"Mozilla/5.0 (compatible; ExaBot/1.0; +https://exa.ai)", "crawler ai-search ExaBot v1.0 listed says-bot"},
	{"Mozilla/5.0 (compatible; Exabot/3.0; +http://www.exabot.com/go/robot)", "crawler other Exalead listed says-bot"},
	{"GoogleOther", "crawler ai-training GoogleOther listed"},
	{"GroupMeBot/1.0", "helper preview GroupMeBot v1.0 listed says-bot"},
	{"Mozilla/5.0 (compatible; KeybaseBot; +https://keybase.io)", "helper preview KeybaseBot listed says-bot"},
	{chrome + " (Refindbot/1.0)", "helper preview Refindbot v1.0 listed says-bot"},
	{"SiteLockSpider [en] (WinNT; I ;Nav)", "helper monitor SiteLock listed says-bot"},
	{"CloudflareBrowserRenderingCrawler/1.0", "crawler ai-search CloudflareBrowserRenderingCrawler v1.0 listed says-bot"},
	{googlebot, "crawler search Googlebot v2.1 listed robots=Googlebot says-bot"},
	{strings.Replace(android, "K)", "Nexus 5X Build/MMB29P)", 1) + " (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
		"crawler search Googlebot v2.1 listed robots=Googlebot says-bot"},
	{"DoCoMo/2.0 N905i(c100;TB;W24H16) (compatible; Googlebot-Mobile/2.1; +http://www.google.com/bot.html)", "crawler search Googlebot v2.1 listed says-bot"},
	{"Googlebot-Image/1.0", "crawler search Googlebot-Image v1.0 listed says-bot"},
	{`"GOOGLEBOT"`, "crawler search Googlebot listed robots=Googlebot says-bot"},
	{"Mozilla/5.0 (compatible;bingbot/2.0;+http://www.bing.com/bingbot.htm)", "crawler search bingbot v2.0 listed says-bot"},
	{"Mozilla/5.0 (compatible; adidxbot/2.0; +http://www.bing.com/bingbot.htm)", "crawler ads adidxbot v2.0 listed says-bot"},
	{macSafari + " (Applebot/0.1; +http://www.apple.com/go/applebot)", "crawler search Applebot v0.1 listed says-bot"},
	{"Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)", "crawler ai-training GPTBot v1.2 listed robots=GPTBot says-bot"},
	{"Mozilla/5.0 (compatible; MJ12bot/v1.4.8; http://mj12bot.com/)", "crawler seo MJ12bot v1.4.8 listed says-bot"},
	{"Mozilla/5.0 (compatible; Yahoo! Slurp; http://help.yahoo.com/help/us/ysearch/slurp)", "crawler search Yahoo Slurp listed"},
	{android + " (compatible; Bytespider; spider-feedback@bytedance.com)", "crawler ai-training Bytespider listed says-bot"},
	{"Claude-User/1.0", "crawler ai-user Claude-User v1.0 listed"},
	{"Claude-User (claude-code/2.1.0; +https://support.anthropic.com/)", "crawler ai-user Claude-User v2.1.0 listed own-device"},

	// Names that are only borrowed.
	{"FreshRSS/1.11.2 (Linux; https://freshrss.org) like Googlebot", "helper feed FreshRSS v1.11.2 listed"},
	{"TelegramBot (like TwitterBot)", "helper preview TelegramBot listed says-bot"},
	{"Heron/1.0 (like FeedFetcher-Google)", "helper feed Heron v1.0"},
	{"Heron/1.0 facebookexternalhit/1.1", "helper preview Heron v1.0"},
	{"Heron/1.0 Googlebot/2.1", "crawler other Heron v1.0"},
	{"Mozilla/5.0 (compatible; Heron; not Googlebot or bingbot)", "crawler other Heron"},
	{"Mozilla/5.0 (compatible; Googlebot/2.1; HeronBot/1.0)", "crawler other HeronBot v1.0 says-bot"},
	{"Heron/1.0 (+https://heron.example/Googlebot)", "crawler other Heron v1.0"},
	{"Googlebot-Checker/1.0", "crawler other Googlebot-Checker v1.0 says-bot"},
	{macSafari + " facebookexternalhit/1.1 Facebot Twitterbot/1.0", "helper preview iMessage listed says-bot own-device"},

	// The site's names.
	{"BAD-BOT/2 (+https://bad.example)", "crawler other Bad-Bot v2 robots=Bad-Bot says-bot"},
	{"NotSoBad-Botanist/1.0 (+https://plants.example)", "crawler other NotSoBad-Botanist v1.0"},
	{"Download Ninja 7.0", "crawler other Download Ninja v7.0 robots=Download Ninja"},
	{"Web Downloader/6.9", "crawler other Web Downloader v6.9 robots=Web Downloader"},
	{"ArchiveFriend/2.0", "crawler other ArchiveFriend* v2.0 robots=ArchiveFriend*"},
	{"Titan/1.0", "crawler other Titan v1.0 robots=Titan"},
	{"Yandex/1.01 (compatible; Win16)", "crawler other Yandex v1.01 robots=Yandex"},
	{"Mozilla/4.0 (compatible; MSIE 6.0; Windows NT 5.1; MSIECrawler)", "crawler other MSIECrawler robots=MSIECrawler says-bot"},
	{chrome + " WebStripper", "crawler other WebStripper robots=WebStripper"},
	{android + " Lantern/2", "crawler other Lantern v2 robots=Lantern"},
	{"Mozilla/5.0 (compatible; SemrushBot-BA; +http://www.semrush.com/bot.html)", "crawler seo SemrushBot listed robots=SemrushBot-BA says-bot"},
	{"Mozilla/5.0 (compatible; SemrushBot-SI/0.97)", "crawler seo SemrushBot v0.97 listed says-bot"},
	{"Mozilla/5.0 (compatible; 008/0.83; http://heron.example/) Gecko/2008032620", "crawler other 008 v0.83 robots=008"},
	{"008/0.83", "crawler other 008 v0.83 robots=008"},
	{"Heron/1.008 (build 008; 008/2)", "crawler other Heron v1.008"},
	{"HeronBot/Nutch-1.19", "crawler other Nutch v1.19 robots=Nutch says-bot"},

	// Libraries.
	{"curl/8.5.0", "crawler library curl v8.5.0 listed"},
	{"python-requests/2.32.3", "crawler library python-requests v2.32.3 listed robots=python-requests"},
	{"Scrapy/2.11 (+https://scrapy.org)", "crawler library Scrapy v2.11 listed"},
	{"MyBot/1.0 python-requests/2", "crawler other MyBot v1.0 robots=MyBot says-bot"},
	{"python-requests/2 MyBot/1.0", "crawler other MyBot v1.0 robots=MyBot says-bot"},
	{"HeronBot/1.0 okhttp/4.12.0", "crawler other HeronBot v1.0 says-bot"},
	{"Heron/1.0 python-requests/2", "crawler other Heron v1.0"},
	{strings.Replace(chrome, "Chrome", "HeadlessChrome", 1), "crawler library HeadlessChrome v141.0.0.0 listed"},

	// Helpers.
	{"Feedbin feed-id:1 - 3 subscribers", "helper feed Feedbin listed robots=Feedbin"},
	{"Mozilla/5.0 (compatible; Miniflux/2.2.6; +https://miniflux.app)", "helper feed Miniflux v2.2.6 listed"},
	{"Mastodon/4.3.2 (http.rb/5.2.0; +https://social.example/) Bot", "helper preview Mastodon v4.3.2 listed says-bot"},
	{"http.rb/5.1.1 (Mastodon/4.2.0; +https://social.example/)", "helper preview Mastodon v4.2.0 listed"},
	{"Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)", "helper preview Slackbot v1.0 listed says-bot"},
	{firefox + " (via ggpht.com GoogleImageProxy)", "helper preview GoogleImageProxy listed"},
	{"Uptime-Kuma/1.23.13", "helper monitor Uptime-Kuma v1.23.13 listed"},
	{"Stripe/1.0 (+https://stripe.com/docs/webhooks)", "helper webhook Stripe webhooks v1.0 listed"},
	{"WordPress/6.8; https://blog.example", "helper webhook WordPress v6.8 listed"},
	{"git/2.45.0", "helper tool git v2.45.0 listed"},
	{"git-lfs/3.5.1 (GitHub; linux amd64; go 1.22)", "helper tool git-lfs v3.5.1 listed"},
	{"Mozilla/5.0 (compatible; Let's Encrypt validation server; +https://www.letsencrypt.org)", "helper tool Let's Encrypt listed"},
	{"Heron/2 (https://heron.example; 12 subscribers)", "helper feed Heron v2"},
	{"Heron RSS Reader 3.0", "helper feed Heron RSS Reader v3.0"},
	{"Heron-Webhook/1", "helper webhook Heron-Webhook v1"},
	{"Go-http-client/1.1 HealthCheck", "helper monitor HealthCheck"},
	{"HeronLinkPreviewBot/1", "helper preview HeronLinkPreviewBot v1 says-bot"},
	{"Heron RSS Crawler/1", "crawler other Heron RSS Crawler v1 says-bot"},
	{"Mastodon-Scraper/1", "crawler other Mastodon-Scraper v1 says-bot"},
	{"Heron/41 CFNetwork/3826.500.131 Darwin/24.5.0", "helper tool Heron v41 own-device"},

	// Unknown crawlers in a browser's clothes.
	{"Mozilla/5.0 (compatible; Heron/1.0)", "crawler other Heron v1.0"},
	{strings.Replace(chrome, "Gecko)", "Gecko; Heron)", 1), "crawler other Heron"},
	{chrome + " Heron/2 (+https://heron.example)", "crawler other Heron v2"},
	{chrome + " HeronScanner/2", "crawler other HeronScanner v2"},
	{android + " HeronScanner/2", "crawler other HeronScanner v2"},
	{android + " heron.example/about", "crawler other heron.example"},
	{chrome + " Microsoft Heron Inspector", "crawler other Inspector"},
	{"Mozilla/5.0 (Heron) AppleWebKit/537.36 (KHTML, like Gecko)", "crawler other Heron"},
	{"Nokia6300/2.0 Profile/MIDP-2.0 (compatible; Heron/1.0; +https://heron.example)", "crawler other Heron v1.0"},
	{"Heron-WAP/1.0", "crawler other Heron-WAP v1.0"},
	{"wap.heron.example/1.0", "crawler other wap.heron.example v1.0"},
	{iPhone + " HeronSpider/2", "crawler other HeronSpider v2 says-bot"},
}

func TestBots(t *testing.T) {
	c := newCatalog(t)
	for _, tc := range botCases {
		if got := summary(c.Classify(tc.ua, testSite)); got != tc.want {
			t.Errorf("%q\n got %s\nwant %s", tc.ua, got, tc.want)
		}
	}
}

func TestPeople(t *testing.T) {
	c := newCatalog(t)
	for _, ua := range people(t) {
		for _, site := range []*Names{nil, testSite} {
			if got := summary(c.Classify(ua, site)); got != "person" {
				t.Errorf("%q is %s", ua, got)
			}
		}
	}
}

func TestALongerWordHidesTheStemInIt(t *testing.T) {
	for _, word := range words.Stems["none"] {
		if got := hintsIn(word); got != 0 {
			t.Errorf("%s hints at %b", word, got)
		}
	}
	if id := newCatalog(t).Classify(chrome+" Feedback/1 Embedded/2 Healthy/3 Scandi/4", nil); id.Kind != Person {
		t.Errorf("got %s", summary(id))
	}
}

func TestContact(t *testing.T) {
	c := newCatalog(t)
	for ua, want := range map[string]string{
		googlebot: "http://www.google.com/bot.html",
		"Heron/1 (+https://heron.example/a?b=c; x)":        "https://heron.example/a?b=c",
		"Heron/1 see www.heron.example.":                   "www.heron.example",
		"Heron/1 (heron.example/about)":                    "heron.example/about",
		"Heron.io/1 (https://heron.example)":               "https://heron.example",
		"Heron/1 (+ops@heron.example)":                     "ops@heron.example",
		"Heron/1 (mailto:ops.l+bots@heron.example)":        "ops.l+bots@heron.example",
		"Heron/1 (ops(at)heron.example)":                   "ops(at)heron.example",
		"Heron/1 (ops [AT] heron [dot] example)":           "ops [AT] heron [dot] example",
		"Heron/1 ops at cs dot heron dot example, be kind": "ops at cs dot heron dot example",
		"python-requests/2 (ops@heron.example)":            "ops@heron.example",
		"Heron/1 at work":                                  "",
		"Heron@1.2.3":                                      "",
		"Heron/1 http://":                                  "",
		"Heron/1 (com.heron.app) Next.js":                  "",
	} {
		if got := c.Classify(ua, nil).Contact; got != want {
			t.Errorf("%q: contact %q, want %q", ua, got, want)
		}
	}
}

func TestSendsFetchMetadata(t *testing.T) {
	c := newCatalog(t)
	with := func(ua string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(ua) }
	for want, agents := range map[bool][]string{
		true: {
			chrome, android, firefox, iPhone, macSafari, chrome + " Edg/141.0.0.0",
			with(chrome, "141", "80"), with(firefox, "140", "90"), with(macSafari, "17.4", "16.4"),
			with(iPhone, "Version/18.5", "CriOS/141.0.1"), with(android, "K)", "Pixel 9)"),
			"Mozilla/5.0 (Android 15; Mobile; rv:140.0) Gecko/140.0 Firefox/140.0",
			"Mozilla/5.0 (Macintosh; Intel Mac OS X 10.15; rv:140.0) Gecko/20100101 Firefox/140.0",
		},
		false: {
			with(chrome, "141", "79"), with(firefox, "140", "89"), with(macSafari, "17.4", "16.3"),
			with(iPhone, "18_5", "15_8", "Version/18.5", "CriOS/141.0.1"), with(iPhone, "Version/18.5 ", ""),
			with(android, "K)", "BRAVIA 4K)"), chrome + " Edge/18.19045", chrome + " OPR/122.0", firefox + " PaleMoon/33.8",
			inApp, chrome + " HeronBot/1", googlebot,
		},
	} {
		for _, ua := range agents {
			if got := c.Classify(ua, nil).SendsFetchMetadata; got != want {
				t.Errorf("%q: got %v", ua, got)
			}
		}
	}
}

func TestBrowser(t *testing.T) {
	c := newCatalog(t)
	with := func(ua string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(ua) }
	oldChrome := with(chrome, "141.0.0.0", "58.0.3029.110")
	for want, agents := range map[Browser][]string{
		{Blink, 141}:   {chrome, android, chrome + " Edg/141.0.0.0", with(chrome, "Windows NT 10.0; Win64; x64", "X11; Fedora; Linux x86_64")},
		{Blink, 58}:    {oldChrome, strings.TrimSuffix(oldChrome, "6"), with(android, "141", "58", "K)", "Nexus 5 Build/MRA58N)")},
		{Blink, 17}:    {with(chrome, "141", "17", "537.36", "535.11")},
		{EdgeHTML, 15}: {oldChrome + " Edge/15.15063"},
		{Gecko, 140}:   {firefox},
		{Gecko, 52}:    {"Mozilla/5.0 (Windows NT 6.1; WOW64; rv:52.0) Gecko/20100101 Firefox/52.0"},
		{WebKit, 17}:   {macSafari},
		{WebKit, 10}:   {with(macSafari, "17.4", "10.1.2", "605.1.15", "603.3.8"), with(iPhone, "18_5", "10_3", "18.5", "10.0", "15E148", "14E304")},
		{WebKit, 18}:   {iPhone, with(iPhone, "Version/18.5", "CriOS/141.0.1"), with(iPhone, "Version", "EdgiOS/141.0 Version")},
		{WebKit, 26}:   {with(iPhone, "18.5", "26.0")},
		{}: {
			inApp, googlebot, "Lynx/2.9.2 libwww-FM/2.14", chrome + " OPR/122.0", firefox + " PaleMoon/33.8", chrome + " Electron/30.0",
			with(android, "K)", "BRAVIA 4K)"), with(android, "K)", "Pixel 9 Build/AP3A)"), with(android, "Chrome", "SamsungBrowser/28.0 Chrome"),
			with(iPhone, "Version/18.5", "GSA/380.0"), with(iPhone, "Version/18.5 ", ""), with(iPhone, "18.5", "13.0"),
			with(chrome, "x64", "x64; Xbox; Xbox One") + " Edge/44.18363", discordPictures,
		},
	} {
		for _, ua := range agents {
			if got := c.Classify(ua, nil).Browser; got != want {
				t.Errorf("%q: got %v, want %v", ua, got, want)
			}
		}
	}
}

func TestLimits(t *testing.T) {
	c := newCatalog(t)
	if id := c.Classify(chrome+strings.Repeat(" ", maxUserAgent)+"Googlebot", nil); id.Kind != Person {
		t.Errorf("read past the first KiB: %s", summary(id))
	}
	if got, want := c.Classify("x"+strings.Repeat("é", 100), nil).Name, "x"+strings.Repeat("é", 30)+"…"; got != want {
		t.Errorf("name %q, want %q", got, want)
	}
}

func TestClassifyDoesNotAllocate(t *testing.T) {
	c, agents := newCatalog(t), people(t)
	for _, tc := range botCases {
		agents = append(agents, tc.ua)
	}
	for _, ua := range agents {
		unseen := testing.AllocsPerRun(5, func() { c.parse(ua, testSite) })
		c.Classify(ua, testSite)
		if n := unseen + testing.AllocsPerRun(5, func() { c.Classify(ua, testSite) }); n != 0 {
			t.Errorf("%q: %v allocations", ua, n)
		}
	}
}

func TestProgramsThatServePeopleAreHelpers(t *testing.T) {
	c := newCatalog(t)
	for _, ua := range []string{
		"Microsoft-SkypeBotApi (Microsoft-BotFramework/3.0)", "Tweetbot/7.3 CFNetwork/1494.0.7 Darwin/23.4.0", "facebookexternalua",
		"Nexmo/MessagingHUB/v1.0", "Discord-Interactions/1.0 (+https://discord.com)", "WP Rocket/Preload", "Heron/3.1 Sparkle/2.6.4",
		"electron-builder", "Infuse-Direct/8.0", "Transmission/4.0.5", "Amazon CloudFront", "Immich_Android_1.120.0",
		discordPictures, "okhttp/4.12.0", "Heron/3.1 okhttp/4.12.0", "Dart/3.3 (dart:io)", "Dart pub 3.3.0", "ktor-client",
		"Dalvik/2.1.0 (Linux; U; Android 14; Pixel 8 Build/AP2A)", "CFNetwork/1494.0.7 Darwin/23.4.0", "curl/8.4.0 Nix/2.18.1",
		"Ruby, RubyGems/3.4.10 x86_64-linux Ruby/3.2.2 (2023-03-30 patchlevel 53)", "Python-urllib/3.11 setuptools/68.0",
		"Hex/2.0.6 (Elixir/1.15.7) (OTP/26.1)", "curl/8.4.0 julia/1.10", "urlgrabber/3.10 yum/3.4.3",
		"ansible-httpget", "Debian uscan 2.23.7", "ESP32-http-Update", "curl/8.11.0 Nixpkgs/24.11", "Shields.io/a1b2c3d",
	} {
		if id := c.Classify(ua, nil); id.Kind != Helper {
			t.Errorf("%q: %s", ua, summary(id))
		}
	}
}

func TestARememberedIdentityIsTheSameAndKeepsToItsSite(t *testing.T) {
	c, sites := newCatalog(t), []*Names{nil, testSite, NewNames([]string{"Heron"})}
	agents := []string{"Mozilla/5.0 (compatible; Heron/2)"}
	for _, tc := range botCases {
		agents = append(agents, tc.ua)
	}
	for range 3 {
		for _, ua := range agents {
			for _, site := range sites {
				if got, want := c.parseCached(ua, site), c.parse(ua, site); got != want {
					t.Fatalf("%q: got %+v, want %+v", ua, got, want)
				}
			}
		}
	}
}

func TestDescribe(t *testing.T) {
	for ua, want := range map[string]string{
		iPhone: "Mobile Safari 18.5 on iOS 18.5 (iPhone)",
		chrome: "Chrome 141 on Windows 10",
		"":     "unknown client",
	} {
		if got := Describe(ua); got != want {
			t.Errorf("%q: got %q, want %q", ua, got, want)
		}
	}
}
