package agent

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// TestMain fixes the seed, so that a failure repeats. -rapid.seed=0 explores.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func anyToken(tb testing.TB) *rapid.Generator[string] {
	var tokens []string
	for _, bot := range loadBuiltIns(tb) {
		for _, token := range bot.Tokens {
			if wordEnd(token, 0) == len(token) {
				tokens = append(tokens, token)
			}
		}
	}
	return rapid.SampledFrom(tokens)
}

func TestModelNameIsNeverABot(t *testing.T) {
	c := newCatalog(t)
	word := rapid.OneOf(anyToken(t), rapid.StringMatching(`[A-Z][a-z]{0,5}(bot|BOT|Spider|Scan|Feed)?[0-9]?`))
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(word, 1, 3).Draw(t, "model")
		base := rapid.SampledFrom([]string{android, android + " Kestrel/1", strings.Replace(inApp, "Titan P8000 Build/QP1A.190711.020; wv", "K", 1)}).Draw(t, "base")
		ua := strings.Replace(base, "K)", strings.Join(words, " ")+")", 1)
		// The full reading must agree with the short cut for stock browsers.
		for _, id := range []Identity{c.Classify(ua, NewNames(words)), c.parse(ua, NewNames(words))} {
			if id.Kind != Person {
				t.Fatalf("%q is %s", ua, summary(id))
			}
		}
	})
}

func TestNameInPassingIsNoClaim(t *testing.T) {
	c, tokens := newCatalog(t), anyToken(t)
	forms := []string{"Heron/1 (like %s)", "Heron/1 (not %s/2.1)", "Heron/1 (+https://heron.example/%s)", "Heron/1 (%s@heron.example)", "Heron/1 (%s compatible)"}
	rapid.Check(t, func(t *rapid.T) {
		token := tokens.Draw(t, "token")
		ua := fmt.Sprintf(rapid.SampledFrom(forms).Draw(t, "form"), token)
		if id := c.Classify(ua, NewNames([]string{token})); id.Name != "Heron" || id.Entry != nil || id.RobotsName != "" {
			t.Fatalf("%q is %s", ua, summary(id))
		}
	})
}

func TestSiteNameIsFoundInAnyCase(t *testing.T) {
	c := newCatalog(t)
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`Zq[a-z]{1,8}([ _-]Zq[a-z0-9]{1,8}){0,2}`).Draw(t, "name")
		form := rapid.SampledFrom([]string{"%s", "%s/1.0 curl/8", "Mozilla/5.0 (compatible; %s)", chrome + " %s/2"}).Draw(t, "form")
		ua := fmt.Sprintf(form, strings.ToUpper(name))
		if id := c.Classify(ua, NewNames([]string{name + "x", name})); id.RobotsName != name || id.Kind == Person {
			t.Fatalf("%q is %s", ua, summary(id))
		}
	})
}

func TestPhrasesMatchAPlainSearch(t *testing.T) {
	text := rapid.StringMatching(`[abAB1]([abAB1 ./-]{0,5}[abAB1])?`)
	rapid.Check(t, func(t *rapid.T) {
		s, want := text.Draw(t, "s"), 0
		p := phrases[bool]{}
		for _, name := range rapid.SliceOfN(text, 0, 30).Draw(t, "names") {
			p.set(name, true)
			if strings.HasPrefix(strings.ToLower(s), strings.ToLower(name)) && !isAlnum(at(s, len(name))) && endsName(s, len(name)) {
				want = max(want, len(name))
			}
		}
		got := 0
		if found := p.longest(s, false); found != nil {
			got = len(found.text)
		}
		if got != want {
			t.Fatalf("matched %d bytes, want %d", got, want)
		}
	})
}

func FuzzClassify(f *testing.F) {
	for _, ua := range people(f) {
		f.Add(ua, "Titan")
	}
	for _, tc := range botCases {
		f.Add(tc.ua, "Googlebot\nHeron")
	}
	c := newCatalog(f)
	f.Fuzz(func(t *testing.T, ua, names string) {
		id := c.Classify(ua, NewNames(strings.Split(names, "\n")))
		named := c.Lookup(id.RobotsName)
		switch {
		case id.Kind == Person && id != Identity{Browser: id.Browser, SendsFetchMetadata: id.SendsFetchMetadata}:
			t.Errorf("a person with a bot's fields: %+v", id)
		case id.Kind != Person && (id.Purpose == NoPurpose || id.Kind != id.Purpose.Kind() || id.SendsFetchMetadata || id.Browser != Browser{}):
			t.Errorf("a bot whose fields disagree: %+v", id)
		case len(id.Name) > maxName || !strings.Contains(ua, strings.TrimSuffix(id.Contact, "…")) ||
			!strings.Contains(ua, strings.TrimSuffix(id.Version, "…")):
			t.Errorf("text that is too long, or not from the input: %+v", id)
		case named != nil && named.Refutable() && id.Entry == nil:
			t.Errorf("the group of %s without a claim to check: %+v", named.Name, id)
		}
	})
}
