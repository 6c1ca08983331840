package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// notPlain is all that could make a mention, a link, an emoji or markup in some chat.
// Each service escapes in its own way, and one body must do for them all.
var notPlain = regexp.MustCompile(`[^A-Za-z0-9]+`)

// ownMarkup is what the report's own words hold of that.
var ownMarkup = strings.NewReplacer("<", "under ", ">", "over ", "_", " ")

func plainWords(s string) string {
	const limit = 40
	return text.Clip(strings.TrimSpace(notPlain.ReplaceAllString(s, " ")), limit)
}

// summary is the report in a few lines for a chat. It names no host and no URL, which a client can choose and a chat would link.
func (r *Report) summary() []string {
	l := r.layOut()
	lines := []string{"Gatekeeper, " + l.Period}
	if len(r.Findings) > 0 {
		faults := convert(r.Findings, func(f finding.Finding) string { return plainWords(string(f.Code)) })
		faults = slices.Compact(slices.Sorted(slices.Values(faults)))
		lines = append(lines, "The set-up needs fixing ("+strings.Join(faults, ", ")+"). Run: caddy gatekeeper doctor")
	}
	bots := l.botShare()
	lines = append(lines, strings.Join(append([]string{bots.Sentence}, bots.Details...), " "))
	if len(r.Episodes) > 0 {
		lines = append(lines, fmt.Sprintf("Swarms and overloads: %d. In the latest: %s", len(r.Episodes), whatWasDone(r.Episodes[0])))
	}
	if r.Requests > 0 {
		lines = append(lines, l.bother().Sentence)
		lines = append(lines, l.whoWasRefused(func(d RefusedClient) string { return cmp.Or(plainWords(d.label()), "no name") })...)
	}
	if len(r.Suggestions) > 0 {
		lines = append(lines, "The crawl could cost less. Run: caddy gatekeeper suggest")
	}
	if r.Incomplete {
		lines = append(lines, "Some traffic is missing from these figures.")
	}
	return convert(lines, ownMarkup.Replace)
}
