package agent

import (
	"slices"
	"testing"
)

func TestOptOutTokens(t *testing.T) {
	c := newCatalog(t, Amendment{Name: "HeronBot", Purpose: AITraining}, Amendment{Name: "Yandex", Purpose: AITraining})
	training := c.OptOutTokens([]Purpose{AITraining})
	for token, want := range map[string]bool{
		"GPTBot": true, "CCBot": true, "ImagesiftBot": true, "Google-Extended": true, "Applebot-Extended": true, "HeronBot": true,
		"Googlebot": false, "Applebot": false, "Yandex": false, "OAI-SearchBot": false,
	} {
		if slices.Contains(training, token) != want {
			t.Errorf("%s: want listed = %v", token, want)
		}
	}
	if slices.Contains(c.OptOutTokens([]Purpose{AISearch}), "Google-Extended") {
		t.Error("Google-Extended is listed for ai-search")
	}
}

func TestOptingOutOfEverythingSparesSearchEnginesAndPeople(t *testing.T) {
	c := newCatalog(t)
	tokens := c.OptOutTokens(allPurposes())
	for _, e := range c.Entries() {
		for _, name := range slices.Concat(e.RobotsNames, e.FallbackNames) {
			if e.Purpose == Search && slices.Contains(tokens, name) {
				t.Errorf("%s shuts out %s", name, e.Name)
			}
		}
	}
	site := NewNames(tokens)
	for _, ua := range people(t) {
		if id := c.Classify(ua, site); id.Kind != Person {
			t.Errorf("%q becomes %s", ua, summary(id))
		}
	}
}
