package report

import (
	"encoding/json"
	"io"
	"net/netip"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

func written(t testing.TB, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func asJSON(t testing.TB, r *Report) string { return written(t, r.WriteJSON) }
func asText(t testing.TB, r *Report) string { return written(t, r.WriteText) }

func TestJSONRoundTrip(t *testing.T) {
	for _, fill := range []func(*Tally){busyHour, func(*Tally) {}} {
		tally := NewTally()
		fill(tally)
		r, back := alone(tally, ""), &Report{}
		if err := json.Unmarshal([]byte(asJSON(t, r)), back); err != nil {
			t.Fatal(err)
		}
		equal(t, "text", asText(t, back), asText(t, r))
		equal(t, "HTML", written(t, back.WriteHTML), written(t, r.WriteHTML))
		equal(t, "null", strings.Contains(asJSON(t, r), "null"), false)
	}
}

func TestAClientsTextStaysText(t *testing.T) {
	hostile := "<img src=x>\x1b[2J\u009b\u202e\xff\r\n" + strings.Repeat("w", 300)
	tally, host := NewTally(), site.New(hostile, nil)
	reader().record(tally, 1)
	for _, v := range []*trip{reader(), bot(hostile, agent.Feed, verify.None), bot(hostile, agent.Search, verify.Refuted)} {
		v.UserAgent = hostile
		v.on(host).asking("/"+hostile).breaking(1, hostile).record(tally, 1)
		v.refused(reason.Trapped).observed().record(tally, 1)
	}
	ban := &ledger.Ban{BanKey: ledger.BanKey{Prefix: netip.MustParsePrefix("192.0.2.1/32"), Site: hostile}, Name: hostile}
	r := tally.Report(Query{Now: noon}, []*ledger.Ban{ban})
	r.Notes = append(r.Notes, hostile)
	page := written(t, r.WriteHTML)
	for _, out := range []string{asText(t, r), asJSON(t, r), page} {
		if !utf8.ValidString(out) || strings.ContainsFunc(out, func(c rune) bool { return c != '\n' && !unicode.IsPrint(c) }) {
			t.Errorf("unprintable: %q", out)
		}
	}
	for _, markup := range []string{"<img", "<script", "<form", "http"} {
		equal(t, markup, strings.Contains(strings.Replace(page, "http-equiv", "", 1), markup), false)
	}
	for line := range strings.SplitSeq(asText(t, r), "\n") {
		if utf8.RuneCountInString(line) > textWidth {
			t.Errorf("too long: %s", line)
		}
	}
}

func TestWhatWouldHaveBeenRefusedIsCalledSo(t *testing.T) {
	tally := NewTally()
	stranger("C4BOT").refused(reason.Unidentified).observed().record(tally, 3)
	contains(t, asText(t, alone(tally, "")), "would have refused 3 (100%)", "Observing", "WOULD REFUSE")
	stranger("C4BOT").refused(reason.Unidentified).record(tally, 1)
	r := alone(tally, "")
	contains(t, asText(t, r), "refused 1 (25%), and would have refused 3 more", "REFUSED  WOULD REFUSE")
	r.Replay, r.Skipped = true, 2
	contains(t, asText(t, r), "would have refused 4", "2 log lines")
}

func TestFixes(t *testing.T) {
	helper := func(name string) *trip { return bot(name, agent.Feed, verify.None).refused(reason.Disallowed) }
	unlisted, homeless := helper("MyFeeds"), helper("MyFeeds")
	unlisted.Entry, homeless.Entry, homeless.Address = nil, nil, netip.Addr{}
	const googlebotOnly = "allow gatekeeper_bot {\n\tname Googlebot\n\tverified\n}"
	for v, want := range map[*trip]string{
		googlebot().refused(reason.Disallowed):                                          googlebotOnly,
		bot("Googlebot", agent.Search, verify.Unknown).refused(reason.Disallowed):       googlebotOnly,
		bot("Googlebot", agent.Search, verify.Unknown).refused(reason.ProofUnavailable): "on proof_unavailable flag",
		helper("Tiny Tiny RSS"):                   `allow gatekeeper_bot name "Tiny Tiny RSS"`,
		helper("Feedly").refused(reason.Banned):   "allow client_ip 203.0.113.9",
		unlisted:                                  "allow client_ip 203.0.113.9",
		homeless:                                  "allow gatekeeper_bot name MyFeeds",
		helper("{$SECRET}"):                       "on disallowed flag",
		helper("a\"\n}\nimport x"):                "on disallowed flag",
		helper("a #b"):                            "on disallowed flag",
		helper("a\n"):                             "on disallowed flag",
		helper("verified"):                        "on disallowed flag",
		reader().refused(reason.Swarm).observed(): "on swarm flag",
		reader().refused(reason.Disallowed).observed(): "on disguised off",
	} {
		tally := NewTally()
		v.record(tally, 1)
		equal(t, v.Name, alone(tally, "").Doubts.Rows[0].Fix, want)
	}
}
