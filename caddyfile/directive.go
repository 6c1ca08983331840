package caddyfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	lexer "github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/plugin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

func parseDirective(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	h.Next()
	if h.NextArg() {
		if path := h.Val(); strings.HasSuffix(path, "/robots.txt") {
			return nil, h.Errf("%s would be a matcher, and guard only that path; to name the file, write `robots_file %[1]s` in the block", path)
		}
		h.Prev()
	}
	matchers, err := h.ExtractMatcherSet()
	if err != nil {
		return nil, err
	}
	handler := new(plugin.Handler)
	if err := gateBlock(h, "gatekeeper [MATCHER], with any options in a block", &handler.GateOptions).parse(h.Dispenser, nil); err != nil {
		return nil, err
	}
	routes := h.NewRoute(matchers, handler)
	if _, byPath := matchers["path"]; len(matchers) > 1 || len(matchers) == 1 && !byPath {
		admitContinue(routes)
	}
	return routes, nil
}

// admitContinue lets the continue page's POST reach a gate whose matcher, such as `method GET`, would turn it away.
func admitContinue(routes []httpcaddyfile.ConfigValue) {
	for i := range routes {
		route := routes[i].Value.(caddyhttp.Route)
		route.MatcherSetsRaw = append(route.MatcherSetsRaw, caddy.ModuleMap{
			"method": caddyconfig.JSON(caddyhttp.MatchMethod{"POST"}, nil),
			"vars_regexp": caddyconfig.JSON(caddyhttp.MatchVarsRE{
				"{http.request.orig_uri.query}": {Pattern: "(?:^|&)" + visit.ContinueParam + "=[^&]*$"},
			}, nil),
		})
		routes[i].Value = route
	}
}

func gateBlock(site httpcaddyfile.Helper, usage string, o *plugin.GateOptions) option {
	return block(usage, o.Check,
		flag("observe", &o.Observe),
		flag("enforce", &o.Enforce),
		flag("strict", &o.Strict),
		single("robots_file PATH", &o.RobotsFile),
		single("robots_refresh DURATION", &o.RobotsRefresh),
		matcherOption(site, "allow", &o.AllowRaw),
		matcherOption(site, "deny", &o.DenyRaw),
		matcherOption(site, "challenge", &o.ChallengeRaw),
		matcherOption(site, "no_exemptions", &o.NoExemptionsRaw),
		repeatable(words("on REASON block|flag|off", 2, 2, func(args []string) error { return o.SetAction(args[0], args[1]) })),
		exemptOption(&o.Exempt),
		single("contact ADDRESS_OR_URL", &o.Contact),
		single("feed_url URL", &o.FeedURL),
		single("refuse_with page|error", &o.RefuseWith),
		banOption(&o.Options),
		repeatable(list("trap PATH...", &o.Traps)),
		repeatable(list("probe PATH...", &o.Probes)),
		repeatable(list("opt_out PURPOSE...", &o.OptOut)),
		nonEmpty(&o.Scraping, block("scraping { pages, run, disallowed_run }", nil,
			single("pages COUNT/DURATION", &o.Scraping.Pages),
			single("run COUNT", &o.Scraping.Run),
			single("disallowed_run COUNT", &o.Scraping.DisallowedRun),
		)),
		single("heavy COUNT/DURATION", &o.Heavy),
		single("swarm COUNT/DURATION|always|off", &o.Swarm),
	)
}

func matcherOption(site httpcaddyfile.Helper, name string, to *caddyhttp.RawMatcherSets) option {
	return option{usage: name + " MATCHER_DEFINITION, such as `" + name + " path /a/*`", repeats: true, read: func(line *lexer.Dispenser) error {
		// A matcher token, such as @name or /path, is what Caddy's own directives take.
		set, isToken, err := site.WithDispenser(line).MatcherToken()
		if err == nil && isToken && line.Next() {
			err = errUsage
		}
		if err == nil && !isToken {
			line.Reset()
			line.Next()
			set, err = caddyhttp.ParseCaddyfileNestedMatcherSet(line)
		}
		if err == nil && len(set) == 0 {
			err = errUsage
		}
		*to = append(*to, set)
		return err
	}}
}

func exemptOption(to *[]agent.Purpose) option {
	return words("exempt PURPOSE...|none", 1, many, func(args []string) (err error) {
		if slices.Equal(args, []string{"none"}) {
			args = []string{}
		}
		if *to, err = policy.Parse[[]agent.Purpose](args); err != nil {
			return fmt.Errorf("%w; or none, alone", err)
		}
		return nil
	})
}

func banOption(o *policy.Options) option {
	ban := new(policy.BanOptions)
	settings := nonEmpty(ban, block("ban off|{ after, for, max, scope }", nil,
		single("after COUNT/DURATION", &ban.After),
		single("for DURATION", &ban.For),
		single("max DURATION", &ban.Max),
		single("scope site|server", &ban.Scope),
	))
	return option{usage: settings.usage, read: func(line *lexer.Dispenser) error {
		o.Ban = ban
		if !line.NextArg() {
			return settings.read(line)
		}
		if ban.Off = line.Val() == "off"; !ban.Off || line.Next() {
			return errUsage
		}
		return nil
	}}
}

func parseDashboard(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
	d := new(plugin.Dashboard)
	directive := block("gatekeeper_dashboard [MATCHER], with any options in a block", nil, flag("all_sites", &d.AllSites), flag("no_auth", &d.NoAuth))
	return d, directive.parse(h.Dispenser, nil)
}
