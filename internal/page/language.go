package page

import (
	_ "embed"
	"fmt"
	"hash/maphash"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/language"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
)

// wording is all that a reader is told, in one language.
type wording struct {
	Tag         string
	RightToLeft bool `toml:"right_to_left"`
	Troubles    [troubles]struct{ Heading, Advice string }
	NewTab      string `toml:"new_tab"`

	Press, Download, Why, Cookie, Translated string
}

//go:embed languages.toml
var languagesFile string

func readLanguages() ([]*wording, language.Matcher) {
	var file struct{ Language []*wording }
	if _, err := toml.Decode(languagesFile, &file); err != nil {
		panic(fmt.Sprint("page: languages.toml: ", err))
	}
	var tags []language.Tag
	for _, w := range file.Language {
		tags = append(tags, language.MustParse(w.Tag))
	}
	return file.Language, language.NewMatcher(tags)
}

var (
	wordings, matcher = readLanguages()
	english           = wordings[0]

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
