package policy

import (
	"net/mail"
	"net/url"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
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

func isLink(s string) bool { return IsWebURL(s) || strings.HasPrefix(s, "/") }

// IsWebURL reports whether s is an http:// or https:// URL with a host.
func IsWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
