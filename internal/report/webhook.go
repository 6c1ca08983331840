package report

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

var webhookClient = &http.Client{
	Timeout:   15 * time.Second,
	Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	// Following a redirect would turn the POST into a GET, or hand the report to another host.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// WebhookFormat is what a webhook is sent.
type WebhookFormat string

// The formats. The empty one is JSON.
const (
	JSON WebhookFormat = "json" // the whole report, with the summary where chats look for it
	Text WebhookFormat = "text" // the summary alone
)

// Webhook is where a report is posted. Its errors hold no part of the URL: any part may be the secret.
type Webhook struct {
	URL    string
	Format WebhookFormat
}

// message is a webhook's JSON. Each chat reads its own fields, and ignores the rest.
type message struct {
	Text            string `json:"text"`    // Slack, and Teams' connectors
	Content         string `json:"content"` // Discord
	AllowedMentions struct {
		Parse [0]string `json:"parse"`
	} `json:"allowed_mentions"`
	// For Teams' workflows only, since Slack and Discord take attachments for their own.
	Type        string          `json:"type,omitempty"`
	Attachments json.RawMessage `json:"attachments,omitempty"`
	// One of these two.
	Episode *episode.Episode `json:"episode,omitempty"`
	*Report
}

const adaptiveCard = `[{"contentType": "application/vnd.microsoft.card.adaptive",
	"content": {"type": "AdaptiveCard", "version": "1.2", "body": [{"type": "TextBlock", "wrap": true, "text": %s}]}}]`

var errTooLarge = errors.New("it takes no body of that size")

func (w Webhook) send(ctx context.Context, r *Report) error {
	return w.tell(ctx, r.summary(), message{Report: r})
}

// Announce posts the start or the end of an episode. It tries for a minute, after which the news is stale.
func (w Webhook) Announce(ctx context.Context, e episode.Episode) error {
	what, verb := "a swarm", "has ended"
	if e.Kind == episode.Overload {
		what = "an overload"
	}
	if ongoing(e) {
		verb = "has begun"
	}
	// A lane may hold a client's name.
	shown := e
	shown.Lane = plainWords(e.Lane)
	lines := []string{fmt.Sprintf("Gatekeeper: %s %s on %s.", what, verb, plainWords(e.Site)), whatCame(shown), whatWasDone(e)}
	post := func() (struct{}, error) { return struct{}{}, w.tell(ctx, lines, message{Episode: &e}) }
	_, err := backoff.Retry(ctx, post, backoff.WithMaxElapsedTime(time.Minute))
	return err
}

// tell posts some lines for a chat, with the rest of m for programs. An error that another try will not end is a backoff.PermanentError.
func (w Webhook) tell(ctx context.Context, lines []string, m message) error {
	if w.Format == Text {
		return w.post(ctx, "text/plain; charset=utf-8", strings.Join(lines, "\n"))
	}
	// Teams reads Markdown, where only two spaces keep a line's end.
	m.Text = strings.Join(lines, "  \n")
	m.Content = m.Text
	if path, _, _ := strings.Cut(w.URL, "?"); strings.Contains(path, "/workflows/") && strings.HasSuffix(path, "/paths/invoke") {
		quoted, _ := json.Marshal(strings.Join(lines, "\n\n")) // a string always can be
		m.Type, m.Attachments = "message", fmt.Appendf(nil, adaptiveCard, quoted)
	}
	body, err := json.Marshal(m)
	if err != nil {
		return backoff.Permanent(err)
	}
	err = w.post(ctx, "application/json", text.PrintableJSON(string(body)))
	if errors.Is(err, errTooLarge) && m.Report != nil {
		// Teams takes 28 KB, which a busy day's lists exceed.
		return w.tell(ctx, lines, message{})
	}
	return err
}

func (w Webhook) post(ctx context.Context, contentType, body string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, strings.NewReader(body+"\n"))
	if err != nil {
		return backoff.Permanent(errors.New("the URL is malformed"))
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("User-Agent", "caddy-gatekeeper-webhook (+https://github.com/caddygatekeeper/caddy-gatekeeper)")
	response, err := webhookClient.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	// A Teams connector tells of a body that is too large in words, with status 200.
	const enough = 512
	words, _ := io.ReadAll(io.LimitReader(response.Body, enough))
	err = fmt.Errorf("it answered with status %d", response.StatusCode)
	switch status := response.StatusCode; {
	case status == http.StatusRequestEntityTooLarge, bytes.Contains(words, []byte("returned HTTP error 413")):
		return backoff.Permanent(errTooLarge)
	case status >= http.StatusOK && status < http.StatusMultipleChoices:
		return nil
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return err
	}
	return backoff.Permanent(err)
}

func withoutURL(err error) error {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host name could not be resolved")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate is not trusted")
	}
	if cause, ok := errors.AsType[*os.SyscallError](err); ok {
		return cause
	}
	if os.IsTimeout(err) {
		return errors.New("it did not answer in time")
	}
	return errors.New("the connection failed")
}
