package plugin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
)

// GateOptions are the options of one gate, or the defaults for all of them.
type GateOptions struct {
	policy.Options

	// The file to take the rules from. Default: whatever the site serves at /robots.txt.
	RobotsFile string `json:"robots_file,omitempty"`

	// How often robots.txt is read again. Default: 1m.
	RobotsRefresh policy.Duration `json:"robots_refresh,omitempty"`

	// Requests that are served whatever else applies.
	AllowRaw caddyhttp.RawMatcherSets `json:"allow,omitempty" caddy:"namespace=http.matchers"`

	// Requests that are refused, unless allow matches too.
	DenyRaw caddyhttp.RawMatcherSets `json:"deny,omitempty" caddy:"namespace=http.matchers"`

	// Requests for which a browser must press a button first.
	ChallengeRaw caddyhttp.RawMatcherSets `json:"challenge,omitempty" caddy:"namespace=http.matchers"`

	// Requests that get no exemption, whatever they claim: helpers, feeds, credentials and downloads too.
	NoExemptionsRaw caddyhttp.RawMatcherSets `json:"no_exemptions,omitempty" caddy:"namespace=http.matchers"`

	// "page" (the default) answers with the built-in page. "error" hands refusals to
	// handle_errors, except that a browser still gets the continue page.
	RefuseWith RefuseWith `json:"refuse_with,omitempty"`
}

// over lays a site's options over the defaults, as policy.Options.Over does.
func (o GateOptions) over(defaults GateOptions) GateOptions {
	return GateOptions{
		Options:    o.Over(defaults.Options),
		RobotsFile: cmp.Or(o.RobotsFile, defaults.RobotsFile), RobotsRefresh: cmp.Or(o.RobotsRefresh, defaults.RobotsRefresh),
		AllowRaw: slices.Concat(defaults.AllowRaw, o.AllowRaw), DenyRaw: slices.Concat(defaults.DenyRaw, o.DenyRaw),
		ChallengeRaw: slices.Concat(defaults.ChallengeRaw, o.ChallengeRaw), NoExemptionsRaw: slices.Concat(defaults.NoExemptionsRaw, o.NoExemptionsRaw),
		RefuseWith: cmp.Or(o.RefuseWith, defaults.RefuseWith),
	}
}

// RefuseWith is how a refusal is delivered.
type RefuseWith string

// The ways to refuse.
const (
	withPage  RefuseWith = "page"
	withError RefuseWith = "error"
)

// UnmarshalText reads page or error.
func (w *RefuseWith) UnmarshalText(name []byte) error {
	if *w = RefuseWith(name); *w != withPage && *w != withError {
		return fmt.Errorf("unknown refuse_with %q; accepted: page, error", name)
	}
	return nil
}
