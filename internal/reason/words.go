package reason

import "net/http"

// Status is the HTTP status of a refusal for this reason.
func (r Reason) Status() int {
	switch r {
	case ProofUnavailable:
		return http.StatusServiceUnavailable
	case TooFast, Heavy:
		return http.StatusTooManyRequests
	default:
		return http.StatusForbidden
	}
}

// Meaning says in one sentence what happened, in words fit for the client and the owner alike.
func (r Reason) Meaning() string { return words[r].meaning }

// Remedy tells a bot's author what to change.
func (r Reason) Remedy() string { return words[r].remedy }

var words = [Count]struct{ meaning, remedy string }{
	Denied: {
		"The site's owner does not admit this request.",
		"Ask the owner for permission.",
	},
	Banned: {
		"This address is banned.",
		"Stop until the ban ends, then read /robots.txt and follow it.",
	},
	Trapped: {
		"This path is a trap: robots.txt closes it, and no visible link leads here.",
		"Read /robots.txt, and do not follow links that it disallows.",
	},
	Spoofed: {
		"The User-Agent names a crawler, and the address is not one of that crawler's.",
		"Send your own name in the User-Agent, with a URL or an e-mail address.",
	},
	Disallowed: {
		"This site's robots.txt disallows this URL for this client.",
		"Read /robots.txt, and skip the URLs that it disallows.",
	},
	Unidentified: {
		"The request does not say who sent it.",
		"Send a User-Agent with a name and a URL or e-mail address, such as: ExampleBot/1.0 (+https://example.com/bot)",
	},
	Anonymous: {
		"The User-Agent names a program, but not who runs it.",
		"Send a User-Agent with a name and a URL or e-mail address, such as: ExampleBot/1.0 (+https://example.com/bot)",
	},
	ProofUnavailable: {
		"This URL is open only to the crawler that the User-Agent names, and that name could not be checked just now.",
		"Nothing is held against you. Try again shortly.",
	},
	NoRDNS: {
		"The crawler's address has no reverse DNS name that resolves back to it.",
		"Give the address a PTR record, and that name an A or AAAA record with the same address.",
	},
	Unread: {
		"The crawler has not fetched /robots.txt in the last 24 hours.",
		"Fetch /robots.txt once a day, and follow it.",
	},
	TooFast: {
		"The crawler is fetching pages faster than robots.txt allows.",
		"Wait as long as Retry-After says, then keep to the Crawl-delay or Request-rate.",
	},
	Disguised: {
		"The User-Agent names a modern browser, and the request lacks headers that this browser sends.",
		"Send the program's own name in the User-Agent, with a URL or an e-mail address.",
	},
	Swarm: {
		"This part of the site is closed to bots, and is open only to people who press a button first.",
		"Read /robots.txt, and skip the URLs that it disallows.",
	},
	Heavy: {
		"This address has fetched more pages than the site's limit.",
		"Wait as long as Retry-After says, then slow down.",
	},
}
