package page

import (
	"hash/maphash"

	"golang.org/x/text/language"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
)

// wording is all that a reader is told, in one language. It goes into the page unescaped.
type wording struct {
	tag         string
	rightToLeft bool

	headings, advice [troubles]string

	press, newTab, download, why, cookie string
	// translated says that a model translated the page, and that the details are in English.
	translated string
}

var english = &wording{
	tag: "en",
	headings: [...]string{
		NoTrouble:  "This site limits bots, so please confirm that you are a person.",
		NewAddress: "Your network address has changed, so please confirm once more.",
		Crowded:    "Many pages are being read from your network just now.",
		Busy:       "This site is very busy just now.",
	},
	advice: [...]string{
		NewAddress: "If this keeps happening, switch off your VPN or try another network.",
		Crowded:    "Please wait up to a minute, then continue.",
		Busy:       "This page will try again in a few seconds.",
	},
	press: "Continue", newTab: "Open in a new tab", download: "If a download has started, you can close this page.",
	why: "Why am I seeing this?", cookie: "The button sets one cookie, which lets this browser in for a day.",
}

var (
	wordings = append([]*wording{english}, translations...)
	matcher  = func() language.Matcher {
		var tags []language.Tag
		for _, w := range wordings {
			tags = append(tags, language.MustParse(w.tag))
		}
		return language.NewMatcher(tags)
	}()

	// Matching a header costs several times as much as writing the page, and a flood repeats a few headers.
	matched     = lru.New[uint64, *wording](256)
	matchedSeed = maphash.MakeSeed()
)

// wordingFor chooses by an Accept-Language header. A language that is only related to the reader's gives way to English.
func wordingFor(accepted string) *wording {
	const longest = 256
	if accepted == "" || len(accepted) > longest {
		return english
	}
	key := maphash.String(matchedSeed, accepted)
	chosen, known := matched.Get(key)
	if !known {
		chosen = english
		tags, _, _ := language.ParseAcceptLanguage(accepted) // a malformed header has none
		if _, i, confidence := matcher.Match(tags...); confidence >= language.High {
			chosen = wordings[i]
		}
		matched.Put(key, chosen)
	}
	return chosen
}
