package traffic

import (
	"net/http"
	"net/netip"
)

const (
	googlebotAgent = "Mozilla/5.0 (Linux; Android 6.0.1; Nexus 5X Build/MMB29P) AppleWebKit/537.36 (KHTML, like Gecko) " +
		"Chrome/140.0.7339.127 Mobile Safari/537.36 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
	// Crawlers is how many addresses each of the regular crawlers has.
	Crawlers = 64
	// GPTBotRange holds the addresses of VerifiedGPTBot.
	GPTBotRange = "203.0.113.0/24"
)

// newIPv4 is different for each of the first 16 million numbers. The
// documentation ranges are far too small, and the gate ignores private ones.
func newIPv4(i int) string {
	return netip.AddrFrom4([4]byte{11, byte(i >> 16), byte(i >> 8), byte(i)}).String()
}

// newIPv6 gives each number its own /48, in the larger of the documentation ranges.
func newIPv6(i int) string {
	return netip.AddrFrom16([16]byte{0x3f, 0xff, byte(i >> 24), byte(i >> 16), byte(i >> 8), byte(i), 15: 1}).String()
}

// Pages is how many open pages the site has.
const Pages = 997

// Page is the path of one of them.
func Page(i int) string { return "/blog/2025/how-to-keep-bees-part-" + number(i%Pages) + ".html" }

func chrome(build string) string {
	return "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0." + build + " Safari/537.36"
}

func gptbot(version string) string {
	return "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/" + version + "; +https://openai.com/gptbot)"
}

func bot(i int, agent, address string, want Want) Request {
	return Request{Host: Host, Target: Page(i), Agent: agent, Address: address, Want: want}
}

// People is so many addresses that none passes the heavy limit in a default run.
const People = 8191

// Person is Chrome. So many would be a swarm, unless each has loaded PersonsStyle once.
func Person(i int) Request {
	return Request{Host: Host, Target: Page(i), Agent: chrome("0.0"), Address: newIPv4(i % People), Browser: true, Want: served}
}

// PersonsStyle is the request that follows Person's page, and makes a reader of the address.
func PersonsStyle(i int) Request {
	r := Person(i)
	r.Target, r.Part = Style, true
	return r
}

// GoogleAddress is one of the addresses that the resolver must confirm as Google's.
func GoogleAddress(i int) string { return "198.51.100." + number(1+i%Crawlers) }

// Googlebot is the real one, on a page that is open to all.
func Googlebot(i int) Request { return bot(i, googlebotAgent, GoogleAddress(i), served) }

// PrivilegedGooglebot asks for a page that only its own group allows, so a 200 shows that it is verified.
func PrivilegedGooglebot(i int) Request {
	r := Googlebot(i)
	r.Target = "/members/" + number(i)
	return r
}

// ForgedGooglebot is served when its claim could not be checked, and refused when it could.
func ForgedGooglebot(i int) Request {
	return bot(i, googlebotAgent, newIPv4(1<<23+i), Want{Served: true, Status: http.StatusForbidden, Reason: "spoofed"})
}

// VerifiedGPTBot is refused by robots.txt every time, since a verified crawler is never banned.
func VerifiedGPTBot(i int) Request {
	return bot(i, gptbot("1.2"), "203.0.113."+number(1+i%Crawlers), forbidden("disallowed"))
}

// BannedGPTBot has no proof, and its addresses have earned their bans.
func BannedGPTBot(i int) Request {
	return bot(i, gptbot("1.2"), "192.0.2."+number(100+i%Crawlers), forbidden("banned"))
}

// BannedByHand is a browser at an address that the owner has to ban first.
func BannedByHand(i int) Request {
	r := Person(i)
	r.Address, r.Want = "198.51.100."+number(100+i%Crawlers), forbidden("banned")
	return r
}

// PacedBot has a Crawl-delay, which it soon outruns.
func PacedBot(i int) Request {
	const addresses = 1021
	return bot(i, "PacedBot/2.0 (+https://paced.example/bot)", newIPv6(i%addresses),
		Want{Served: true, Status: http.StatusTooManyRequests, Reason: "too_fast", Limited: true})
}

// Everyday is half people, a quarter paced bots, and an eighth each Googlebot and banned bots.
var Everyday = Mix(Person, PacedBot, Person, Googlebot, Person, PacedBot, Person, BannedGPTBot)

// OnHosts is a disallowed crawler that goes round n hosts.
func OnHosts(n int) Source {
	return func(i int) Request {
		r := DisallowedBot(i)
		r.Host = NumberedHost(i % n)
		return r
	}
}

// NumberedHost is one of the hosts of OnHosts.
func NumberedHost(i int) string { return "site" + number(i) + ".example.test" }
