package agent

import "strings"

// hint is what an unknown word gives away about the software that sent it.
type hint uint8

const (
	hintBot        hint = 1 << iota // many helpers say bot too
	hintCrawl                       // crawler, spider, scraper
	hintAutomation                  // work that no person's browser is named after
	hintFeed
	hintMonitor
	hintWebhook
	hintPreview

	hintsOfBots    = hintBot | hintCrawl
	hintsOfHelpers = hintFeed | hintMonitor | hintWebhook | hintPreview
)

// stems lists parts of words, in lower case, by what they hint at. Those under 0 hint
// at nothing: each hides a shorter stem inside it, as the phone maker Cubot does.
var stems = map[hint]string{
	0:         `cubot abbot talbot feedback scrapbook embedded scandi latest fastest contest healthy presearch pathfinder`,
	hintBot:   `bot`,
	hintCrawl: `crawl spider scrape scraping scrapper`,
	hintAutomation: `scan check fetch probe audit validat verif inspect analy archiv index harvest extract parser
		headless screenshot snapshot thumb render optimiz agent seo test httpclient http-client http_client
		security research survey sitemap lighthouse pagespeed transcod google- -google resolver watcher observator
		collector grabber mapper capture insight automat benchmark diagnos detector sizer webkit2 html2 url2
		lookup finder hunter walker warmer preload metrics measure evaluat compliance accessib`,
	hintFeed:    `feed rss subscriber podcast podcatch calendar caldav newsreader`,
	hintMonitor: `uptime health monitor pinger synthetic heartbeat statuscheck watchdog`,
	hintWebhook: `webhook web-hook hookshot callback pingback webmention websub`,
	hintPreview: `preview unfurl embed opengraph expander imageproxy image-proxy imgproxy mailproxy activitypub`,
}

type stem struct {
	text string
	hint hint
}

func pairOf(a, b byte) int { return int(a&31)<<5 | int(b&31) }

// stemsByPair has the few stems that each pair of letters can open.
var stemsByPair = func() (index [1 << 10][]stem) {
	for h, texts := range stems {
		for text := range strings.FieldsSeq(texts) {
			pair := pairOf(text[0], text[1])
			index[pair] = append(index[pair], stem{text, h})
		}
	}
	return index
}()

func hintsIn(word string) hint {
	var found hint
	for i := 0; i+2 < len(word); i++ {
		for _, s := range stemsByPair[pairOf(word[i], word[i+1])] {
			if !hasPrefixFold(word[i:], s.text) {
				continue
			}
			if s.hint == 0 {
				i += len(s.text) - 1
				break
			}
			if s.fits(word, i) {
				found |= s.hint
			}
		}
	}
	return found
}

func (s stem) fits(word string, i int) bool {
	switch s.text {
	case "bot":
		return endsBot(word, i+len(s.text))
	case "subscriber":
		// A reader counts its subscribers in a word apart.
		return i == 0
	}
	return true
}

// endsBot tells the "bot" of C4BOT, Robots and BotMaker from that of Botanist and BOTTLE.
func endsBot(word string, end int) bool {
	if lower(at(word, end)) == 's' {
		end++
	}
	next := at(word, end)
	return !isLower(next) && (!isUpper(next) || isLower(word[end-1]))
}

// purpose returns the purpose that the hints point to. Calling oneself a crawler outweighs the rest.
func (h hint) purpose() Purpose {
	switch {
	case h&hintCrawl != 0:
		return Other
	case h&hintWebhook != 0:
		return Webhook
	case h&hintFeed != 0:
		return Feed
	case h&hintMonitor != 0:
		return Monitor
	case h&hintPreview != 0:
		return Preview
	}
	return Other
}

// hint returns what a client gives away by likening itself to a bot with this purpose.
func (p Purpose) hint() hint {
	switch p {
	case Feed:
		return hintFeed
	case Preview:
		return hintPreview
	}
	return 0
}
