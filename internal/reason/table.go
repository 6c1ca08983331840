package reason

import (
	"net/http"
	"time"
)

// The reasons, in the order in which the gate tries them. Stores and logs hold
// their names, never these numbers, so a new one can go anywhere.
const (
	None Reason = iota
	Denied
	Banned
	Trapped
	Probing
	Spoofed
	Disallowed
	OptedOut
	Unidentified
	Anonymous
	ProofUnavailable
	NoRDNS
	Unread
	TooFast
	Scraping
	Disguised
	Swarm
	Challenged
	Heavy
	Overloaded

	// Count sizes an array that is indexed by Reason.
	Count int = iota
)

type row struct {
	name     Name
	status   int           // unless it is 403
	fallback Action        // unless the owner says otherwise
	wait     time.Duration // for Retry-After, where no limit says how long

	meaning string // what happened, in words fit for the client and the owner alike
	remedy  string // what a bot's author should change
	fix     string // how the owner lets such clients in, where there is more to say than `allow` or `on`
}

var table = [Count]row{
	Denied: {
		name: "denied", fallback: Block,
		meaning: "The site's owner does not admit this request.",
		remedy:  "Ask the owner for permission.",
		fix:     "change the `deny` line that matches it.",
	},
	Banned: {
		name: "banned", fallback: Block,
		meaning: "This address is banned.",
		remedy:  "Stop until the ban ends, then read /robots.txt and follow it.",
	},
	Trapped: {
		name: "trapped", fallback: Block,
		meaning: "This path is a trap: robots.txt closes it, and no visible link leads here.",
		remedy:  "Read /robots.txt, and do not follow links that it disallows.",
		fix:     "remove the `trap`, or the link that leads to it.",
	},
	Probing: {
		name: "probing", fallback: Block,
		meaning: "This path is one that only somebody who looks for secrets asks for.",
		remedy:  "Do not scan this site without its owner's permission.",
		fix:     "if the site means to serve this path, take it off the `probe` line, or match it with `allow path`.",
	},
	Spoofed: {
		name: "spoofed", fallback: Block,
		meaning: "The User-Agent names a crawler, and the address is not one of that crawler's.",
		remedy:  "Send your own name in the User-Agent, with a URL or an e-mail address.",
		fix:     "if it really is that crawler, add its addresses in a `crawler` block, and check `trusted_proxies`.",
	},
	Disallowed: {
		name: "disallowed", fallback: Block,
		meaning: "This site's robots.txt disallows this URL for this client.",
		remedy:  "Read /robots.txt, and skip the URLs that it disallows.",
		fix:     "give it a group in robots.txt that allows the URL.",
	},
	OptedOut: {
		name: "opted_out", fallback: Block,
		meaning: "This site's robots.txt refuses the use that this crawler exists for.",
		remedy:  "Read the Content-Signal and Content-Usage lines of /robots.txt, and follow them.",
		fix:     "change that line of robots.txt, or give the crawler a group of its own.",
	},
	Unidentified: {
		name: "unidentified", fallback: Block,
		meaning: "The request does not say who sent it.",
		remedy:  "Send a User-Agent with a name and a URL or e-mail address, such as: ExampleBot/1.0 (+https://example.com/bot)",
		fix:     "have it send a name and a contact, or name it in robots.txt.",
	},
	Anonymous: {
		name: "anonymous", fallback: Flag,
		meaning: "The User-Agent names a program, but not who runs it.",
		remedy:  "Send a User-Agent with a name and a URL or e-mail address, such as: ExampleBot/1.0 (+https://example.com/bot)",
	},
	ProofUnavailable: {
		name: "proof_unavailable", status: http.StatusServiceUnavailable, fallback: Block, wait: time.Minute,
		meaning: "Whether this crawler may fetch this URL could not be checked just now.",
		remedy:  "Nothing is held against you. Try again shortly.",
		fix:     "check that this server can reach its DNS resolvers and the crawler's address list; on a wildcard site, name the hosts or use `robots_file`.",
	},
	NoRDNS: {
		name: "no_rdns", fallback: Off,
		meaning: "The crawler's address has no reverse DNS name that resolves back to it.",
		remedy:  "Give the address a PTR record, and that name an A or AAAA record with the same address.",
		fix:     "add its addresses in a `crawler` block.",
	},
	Unread: {
		name: "unread", fallback: Flag,
		meaning: "The crawler has not fetched /robots.txt in the last 24 hours.",
		remedy:  "Fetch /robots.txt once a day, and follow it.",
	},
	TooFast: {
		name: "too_fast", status: http.StatusTooManyRequests, fallback: Block,
		meaning: "The crawler is fetching pages faster than this site allows.",
		remedy:  "Wait as long as Retry-After says. Keep to the Crawl-delay or Request-rate, and fetch the same pages less often.",
		fix:     "shorten that delay in robots.txt.",
	},
	Scraping: {
		name: "scraping", fallback: Block,
		meaning: "This address has taken pages like a bot.",
		remedy:  "Send a User-Agent with a name and a URL or e-mail address, such as: ExampleBot/1.0 (+https://example.com/bot)",
		fix:     "a person can press Continue, and a program can name itself; or raise the limit in a `scraping` block.",
	},
	Disguised: {
		name: "disguised", fallback: Flag,
		meaning: "The User-Agent names a browser, and the request does not look like one from that browser.",
		remedy:  "Send the program's own name in the User-Agent, with a URL or an e-mail address.",
		fix:     "a person can press Continue; a program should send its own name.",
	},
	Swarm: {
		name: "swarm", fallback: Block,
		meaning: "Bots have been taking pages like this one from many addresses, so the site lets in fewer unknown clients.",
		remedy:  "Send your own name in the User-Agent, skip the URLs that /robots.txt disallows, and try again later.",
		fix:     "a person can press Continue; for a program, add its addresses in a `crawler` block.",
	},
	Challenged: {
		name: "challenged", fallback: Block,
		meaning: "The site's owner asks browsers like this one to press a button first.",
		remedy:  "Send the program's own name in the User-Agent, with a URL or an e-mail address.",
		fix:     "a person can press Continue; or change the `challenge` line that matches it.",
	},
	Heavy: {
		name: "heavy", status: http.StatusTooManyRequests, fallback: Block,
		meaning: "This address has fetched more pages than the site's limit.",
		remedy:  "Wait as long as Retry-After says, then slow down.",
		fix:     "raise `heavy`.",
	},
	Overloaded: {
		name: "overloaded", status: http.StatusServiceUnavailable, fallback: Block, wait: 30 * time.Second,
		meaning: "The site has more requests than it can answer just now, and serves its readers first.",
		remedy:  "Nothing is held against you. Wait as long as Retry-After says, then ask for less at once.",
		fix:     "it ends with the overload; a person can press Continue.",
	},
}
