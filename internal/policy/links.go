package policy

import (
	"net/mail"
	"net/url"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

func isContact(s string) bool {
	address, err := mail.ParseAddress(s)
	link, linkErr := url.Parse(s)
	return isLink(s) || err == nil && address.Address == s ||
		linkErr == nil && (link.Scheme == "mailto" || link.Scheme == "tel") && link.Opaque != ""
}

// FeedOn returns the path and query of feed_url, if that is on the named site.
func (p *Policy) FeedOn(name string) string {
	if p.feedHost != "" && !ledger.SameSite(p.feedHost, name) {
		return ""
	}
	return p.feedTarget
}

func isLink(s string) bool { return text.IsWebURL(s) || strings.HasPrefix(s, "/") }
