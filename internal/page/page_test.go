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
		Reason: reason.TooFast, Rule: rules.Rule{Line: 3, Text: "Crawl-delay: 10\x1b"}, ID: "REF", RetryAfter: 1200 * time.Millisecond,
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
	pages := []string{string(r.AppendHTML(nil)), string(AppendTooManyPasses(nil, hostile, time.Minute, hostile))}
	r.Action = "?" + hostile
	for _, page := range append(pages, string(r.AppendHTML(nil))) {
		if strings.Contains(page, "<script") || strings.Contains(page, "{{") || strings.Contains(page, `"'`) || strings.Contains(page, "noindex") {
			t.Errorf("markup got through:\n%s", page)
		}
	}
}
