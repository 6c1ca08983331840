package agent

import (
	"cmp"
	"slices"
)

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

	hintsOfBots = hintBot | hintCrawl
)

// A stem is a part of a word. One that hints at nothing hides a shorter one inside it.
type stem struct {
	text string
	hint hint
}

func pairOf(a, b byte) int { return int(a&31)<<5 | int(b&31) }

// stemsByPair has the few stems that each pair of letters can open.
var stemsByPair = func() (index [1 << 10][]stem) {
	for name, texts := range words.Stems {
		for _, text := range texts {
			pair := pairOf(text[0], text[1])
			index[pair] = append(index[pair], stem{text, hintLists[name]})
			// "feedback" must be tried before "feed".
			slices.SortFunc(index[pair], func(a, b stem) int { return cmp.Compare(a.hint, b.hint) })
		}
	}
	return index
}()

func hintsIn(word string) hint {
	var found hint
letters:
	for i := 0; i+2 < len(word); i++ {
		for _, s := range stemsByPair[pairOf(word[i], word[i+1])] {
			switch {
			case !hasPrefixFold(word[i:], s.text):
			case s.hint == 0:
				i += len(s.text) - 1
				continue letters
			case s.text == "bot" && !endsBot(word, i+len(s.text)):
			case s.text == "subscriber" && i > 0: // a reader counts its subscribers in a word apart
			default:
				found |= s.hint
			}
		}
	}
	return found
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
