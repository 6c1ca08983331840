package report

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	tt "github.com/caddygatekeeper/caddy-gatekeeper/internal/tally/tallytest"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

type chatBody struct {
	Text, Content, Type string
	Requests            int
	AllowedMentions     *struct{ Parse []string } `json:"allowed_mentions"`
	Attachments         []struct {
		ContentType string
		Content     struct{ Body []struct{ Text string } }
	}
}

const teamsLimit = 28 << 10

// chats stand in for the services. Each returns what it would show, or refuses as it documents.
var chats = map[string]func(w http.ResponseWriter, raw []byte, b chatBody) string{
	"/slack": func(w http.ResponseWriter, _ []byte, b chatBody) string {
		if b.Text == "" || len(b.Text) > 4000 || b.Attachments != nil {
			http.Error(w, "invalid_payload", http.StatusBadRequest)
		}
		return b.Text
	},
	"/discord": func(w http.ResponseWriter, _ []byte, b chatBody) string {
		if b.Content == "" || len(b.Content) > 2000 || b.Attachments != nil || b.AllowedMentions == nil || len(b.AllowedMentions.Parse) > 0 {
			http.Error(w, "Invalid Form Body", http.StatusBadRequest)
		}
		return b.Content
	},
	"/teams": func(w http.ResponseWriter, raw []byte, b chatBody) string {
		if len(raw) > teamsLimit {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		return b.Text
	},
	"/webhookb2/teams": func(w http.ResponseWriter, raw []byte, b chatBody) string {
		if len(raw) > teamsLimit {
			fmt.Fprint(w, "Webhook message delivery failed with error: Microsoft Teams endpoint returned HTTP error 413")
			return ""
		}
		return b.Text
	},
	"/workflows/1/triggers/manual/paths/invoke": func(w http.ResponseWriter, _ []byte, b chatBody) string {
		w.WriteHeader(http.StatusAccepted)
		if b.Type != "message" || len(b.Attachments) != 1 || b.Attachments[0].ContentType != "application/vnd.microsoft.card.adaptive" {
			return ""
		}
		return b.Attachments[0].Content.Body[0].Text
	},
	"/ntfy": func(_ http.ResponseWriter, raw []byte, _ chatBody) string {
		if len(raw) > 4096 {
			return "You received a file: attachment.txt"
		}
		return string(raw)
	},
}

// markup is what some chat takes for a mention, a link, an emoji or a style.
var markup = regexp.MustCompile("[@<>&*_~`#|\\[\\]\\\\]|://|:\\w+:|[A-Za-z]\\.[A-Za-z]")

func hostileDay(name string) *Report {
	counts, host := tally.New(), site.New("evil.example", nil)
	tt.Reader().Record(counts, 1)
	for n := range 60 {
		helper := tt.Bot(fmt.Sprint(name, n), agent.Feed, verify.None)
		for _, v := range []*tt.Visit{helper, tt.Stranger(helper.Name), tt.Reader()} {
			v.Address, v.UserAgent = tt.NthAddress(n), helper.Name
			v.On(host).Asking("/"+strings.Repeat(name, 3)).Breaking(n+1, name).Record(counts, 1)
			v.Refused(reason.Trapped).Record(counts, 1)
		}
	}
	r := alone(counts, "")
	r.Findings = []finding.Finding{{Code: finding.NoRules, Site: host.Name, Problem: name, Fix: name}}
	return r
}

func TestEachChatShowsTheSummary(t *testing.T) {
	r := hostileDay("@everyone <!channel> [a](https://evil.example) *b* `c` :x: ")
	equal(t, "the report is more than Teams takes", len(asJSON(t, r)) > 2*teamsLimit, true)
	for path, chat := range chats {
		shown := make(chan string, 2)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			raw, _ := io.ReadAll(request.Body)
			var b chatBody
			_ = json.Unmarshal(raw, &b) // ntfy's is no JSON
			if path == "/slack" && b.Requests != 361 {
				t.Errorf("the report did not come along: %d requests", b.Requests)
			}
			shown <- chat(w, raw, b)
		}))
		hook := Webhook{URL: server.URL + path + "?sig=1"}
		if path == "/ntfy" {
			hook.Format = Text
		}
		err := hook.send(t.Context(), r)
		server.Close()
		equal(t, path, err, nil)
		text := <-shown
		if len(shown) > 0 {
			text = <-shown
		}
		contains(t, text, "of 361 requests", "from readers", "no rules", "everyone channel")
		if lines := strings.Count(strings.ReplaceAll(text, "\n\n", "\n"), "\n"); lines > 7 || markup.MatchString(text) {
			t.Errorf("%s shows:\n%s", path, text)
		}
	}
}

func FuzzSummary(f *testing.F) {
	f.Add("<@U1> www.evil.example\n# a_b_")
	f.Fuzz(func(t *testing.T, name string) {
		counts := tally.New()
		tt.Bot(name, agent.Feed, verify.None).Refused(reason.TooFast).Record(counts, 1)
		tt.Reader().Record(counts, 1000)
		r := alone(counts, "")
		r.Blind = Blind{true, true, true, true, true, true}
		if text := strings.Join(r.summary(), " "); markup.MatchString(strings.ReplaceAll(text, "robots.txt", "")) || len(text) > 2000 || strings.Contains(text, "\n") {
			t.Error(text)
		}
	})
}
