package page

import (
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

func TestText(t *testing.T) {
	r := Refusal{
		Status: 429, Reason: reason.TooFast, Rule: rules.Rule{Line: 3, Text: "Crawl-delay: 10\x1b"}, ID: "REF", RetryAfter: 1200 * time.Millisecond,
		Contact: "me@a.test", FeedURL: "/feed",
	}
	want := "429 too_fast: " + reason.TooFast.Meaning() + "\n\nrobots.txt line 3: Crawl-delay: 10\\x1b\nWhat to do: " + reason.TooFast.Remedy() +
		"\nRetry after: 2 s\nFeed for programs: /feed\nContact: me@a.test\nReference: REF\n"
	if got := string(r.AppendText(nil)); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestOthersTextStaysText(t *testing.T) {
	const hostile = `"'><script>{{env "HOME"}}`
	r := Refusal{Site: hostile, Reason: reason.Swarm, Rule: rules.Rule{Line: 1, Text: hostile}, Contact: hostile, FeedURL: hostile}
	forBots := string(r.AppendHTML(nil))
	r.Button = Button{Action: "?" + hostile, Languages: hostile}
	for _, page := range []string{forBots, strings.Replace(string(r.AppendHTML(nil)), "<script>"+script, "", 1)} {
		if strings.Contains(page, "<script") || strings.Contains(page, "{{") || strings.Contains(page, `"'`) || strings.Contains(page, "noindex") {
			t.Errorf("markup got through:\n%s", page)
		}
	}
	// Caddy's templates directive would take these for an action.
	if strings.Contains(script, "{{") {
		t.Error("the script holds two opening braces")
	}
}

func TestABanHasTheRemedyOfWhatEarnedIt(t *testing.T) {
	for bannedFor, want := range map[reason.Reason]string{
		reason.Spoofed: "Stop until the ban ends. " + reason.Spoofed.Remedy(),
		reason.None:    reason.Denied.Remedy(),
		reason.Banned:  reason.Banned.Remedy(),
	} {
		r := Refusal{Reason: reason.Banned, BannedFor: bannedFor, BanEnds: time.Unix(2e9, 0)}
		if got := string(r.AppendText(nil)); !strings.Contains(got, "What to do: "+want+"\nBanned until") {
			t.Errorf("banned for %q:\n%s", bannedFor, got)
		}
	}
}

func TestTheReadersLanguageIsChosen(t *testing.T) {
	for accepted, want := range map[string]string{
		"": "en", "*": "en", ";;q=x": "en", "en-GB,en;q=0.9,de;q=0.8": "en", "sv": "en", "uk": "en",
		"de-CH": "de", "sv,fr;q=0.8,en;q=0.5": "fr", "en;q=0.2,ja": "ja", "de;q=0,es-419": "es", "pt-PT": "pt", "pt-BR": "pt",
		"zh-CN,zh;q=0.9": "zh-Hans", "zh-TW": "zh-Hant", "zh-HK": "zh-Hant", "ar-EG": "ar",
	} {
		// The second answer comes from the cache.
		if first, second := wordingFor(accepted).Tag, wordingFor(accepted).Tag; first != want || second != want {
			t.Errorf("%q: got %s, then %s; want %s", accepted, first, second, want)
		}
	}
}

func TestEveryTranslationIsWholeAndMarked(t *testing.T) {
	phrases := func(w *wording) []string {
		all := []string{w.Press, w.NewTab, w.Download, w.Why, w.Cookie, w.Translated, w.Troubles[NoTrouble].Heading}
		for _, trouble := range w.Troubles[NewAddress:] {
			all = append(all, trouble.Heading, trouble.Advice)
		}
		return all
	}
	for _, in := range wordings[1:] {
		var pages []byte
		for trouble := range troubles {
			r := Refusal{Reason: reason.Swarm, Button: Button{Action: "?", Languages: in.Tag, Trouble: trouble, OfferTab: true}}
			pages = r.AppendHTML(pages)
		}
		for i, phrase := range phrases(in) {
			if phrase == "" || phrase == phrases(english)[i] || escape(phrase) != phrase || !strings.Contains(string(pages), phrase) {
				t.Errorf("%s: phrase %d, %q, is missing, untranslated or not plain text", in.Tag, i, phrase)
			}
		}
		if rightToLeft := strings.Contains(string(pages), `dir="rtl"`); rightToLeft != (in.Tag == "ar") {
			t.Errorf("%s: right to left is %v", in.Tag, rightToLeft)
		}
	}
}

func BenchmarkContinuePage(b *testing.B) {
	r := Refusal{Site: "example.com", Reason: reason.Swarm, ID: "REF", Button: Button{Action: "?a=b", Languages: "de-DE,de;q=0.9,en;q=0.8"}}
	var out []byte
	b.ReportAllocs()
	for b.Loop() {
		out = r.AppendHTML(out[:0])
	}
	b.ReportMetric(float64(len(out)), "bytes")
}
