package agent

import (
	_ "embed" // for the words
	"strings"

	"github.com/BurntSushi/toml"
)

// role is the part that a word plays in the User-Agents of people's software.
type role uint16

const (
	rolePlatform   role = 1 << iota // says nothing about who is asking
	roleMozilla                     // the opening word of nearly every browser
	roleEngine                      // a rendering engine
	roleBrowser                     // a browser's own name
	roleDevice                      // a phone, TV or console: a model name follows
	roleApp                         // an app that shows pages in a view of its own
	roleNative                      // a system's HTTP stack, which apps use
	roleCompatible                  // the word that comes before a client's real name
	roleLikeness                    // the next name is someone else's
	roleLikeGecko                   // ends the engine's comment, unless a bot has put its name there
	roleView                        // a kit that puts a browser into any app
	roleAppliance                   // a standard that only feature phones or televisions speak
)

// roleLists and hintLists say what the lists in words.toml mean.
var (
	roleLists = map[string]role{
		"platform": rolePlatform, "mozilla": roleMozilla, "engine": roleEngine, "browser": roleBrowser, "device": roleDevice,
		"app": roleApp, "native": roleNative, "compatible": roleCompatible, "likeness": roleLikeness, "like-gecko": roleLikeGecko,
		"view": roleView | roleApp, "appliance": roleAppliance | roleEngine | roleDevice,
	}
	hintLists = map[string]hint{
		"none": 0, "bot": hintBot, "crawl": hintCrawl, "automation": hintAutomation,
		"feed": hintFeed, "monitor": hintMonitor, "webhook": hintWebhook, "preview": hintPreview,
	}
)

//go:embed words.toml
var wordsText string

var words = func() (file struct {
	Roles, Stems  map[string][]string
	DomainEndings []string `toml:"domain_endings"`
}) {
	if _, err := toml.Decode(wordsText, &file); err != nil {
		panic(err)
	}
	return file
}()

// vocabulary holds the words of people's software, and no bot's.
var vocabulary = newVocabulary()

func newVocabulary() phrases[term] {
	terms := phrases[term]{}
	for name, list := range words.Roles {
		for _, word := range list {
			terms.set(word, term{role: roleLists[name]})
		}
	}
	return terms
}

// rolesGluedIn finds the vocabulary in a word that runs on into a version or a model, as
// small devices write it: MIDP2.0, UCWEB8.0, Nokia5320, Q03C_MAUI_Browser.
func rolesGluedIn(terms phrases[term], word string) (found role) {
	for start := 0; start < len(word); {
		end := start
		for isAlnum(at(word, end)) && !isDigit(word[end]) {
			end++
		}
		// Shorter runs of letters turn up in any serial number.
		if end-start >= 3 && end-start < len(word) {
			if known := terms.get(word[start:end]); known != nil && (isDigit(at(word, end)) || known.value.role&roleAppliance != 0 && strings.Contains(word, "_")) {
				found |= known.value.role & (rolePlatform | roleEngine | roleBrowser | roleDevice | roleAppliance)
			}
		}
		start = end + 1
	}
	return found
}

// use says who, apart from bots, puts a name in a User-Agent.
type use uint8

const (
	byBotsOnly use = iota
	byApps
	byBrowsers
)

// usage tells whether a would-be bot name is made only of numbers and words that people's software sends.
func usage(name string) use {
	result := byBrowsers
	// 80legs calls its crawler 008. Like an app's name, a number counts only where a client puts its own.
	if len(name) > 1 && strings.Trim(name, "0123456789") == "" {
		return byApps
	}
	for i := 0; i < len(name); {
		if !isAlnum(name[i]) {
			i++
			continue
		}
		end := wordEnd(name, i)
		switch known := vocabulary.longest(name[i:], false); {
		case known != nil:
			end = i + len(known.text)
			if known.value.role&roleApp != 0 {
				result = byApps
			}
		case strings.Trim(name[i:end], "0123456789._-") == "" || end-i == 1:
		case hasSuffixFold(name[i:end], "browser"):
			result = byApps
		default:
			return byBotsOnly
		}
		i = end
	}
	return result
}
