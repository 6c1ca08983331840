package caddyfile

import (
	"errors"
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
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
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
	h.Next()
	if h.NextArg() {
		return nil, h.Errf("unexpected %q; accepted: gatekeeper [MATCHER], with any options in a block", h.Val())
	}
	handler := new(plugin.Handler)
	if err := readGate(h, "gatekeeper", &handler.GateOptions); err != nil {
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

func readGate(site httpcaddyfile.Helper, owner string, h *plugin.GateOptions) error {
	err := readBlock(site.Dispenser, owner, gateOptions(site, h))
	if err == nil && h.Observe && h.Enforce {
		return site.Err("observe and enforce contradict each other; accepted: one of them")
	}
	return err
}

func gateOptions(site httpcaddyfile.Helper, h *plugin.GateOptions) []option {
	return []option{
		flag("observe", &h.Observe),
		flag("enforce", &h.Enforce),
		flag("strict", &h.Strict),
		word("robots_file PATH", &h.RobotsFile, nil),
		parsed("robots_refresh DURATION", &h.RobotsRefresh),
		matcherOption(site, "allow", &h.AllowRaw),
		matcherOption(site, "deny", &h.DenyRaw),
		matcherOption(site, "challenge", &h.ChallengeRaw),
		matcherOption(site, "no_exemptions", &h.NoExemptionsRaw),
		{usage: "on REASON block|flag|off", repeats: true, read: func(line *lexer.Dispenser) error { return readOn(line, &h.Options) }},
		{usage: "exempt PURPOSE...|none", read: func(line *lexer.Dispenser) error { return readExempt(line, &h.Options) }},
		word("contact ADDRESS_OR_URL", &h.Contact, policy.CheckContact),
		word("feed_url URL", &h.FeedURL, policy.CheckFeedURL),
		parsed("refuse_with page|error", &h.RefuseWith),
		{usage: "ban off|{ after, for, max, scope }", read: func(line *lexer.Dispenser) error { return readBan(line, &h.Options) }},
		repeatable(list("trap PATH...", &h.Traps, policy.CheckTrap)),
		repeatable(list("probe PATH...", &h.Probes, policy.CheckProbe)),
		{usage: "opt_out PURPOSE...", repeats: true, read: func(line *lexer.Dispenser) error { return readOptOut(line, &h.Options) }},
		{usage: "scraping { pages, run, disallowed_run }", read: func(line *lexer.Dispenser) error { return readScraping(line, &h.Scraping) }},
		parsed("heavy COUNT/DURATION", &h.Heavy),
		parsed("swarm COUNT/DURATION|always|off", &h.Swarm),
	}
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

func readOn(line *lexer.Dispenser, o *policy.Options) error {
	args, err := values(line, 2, 2)
	if err != nil {
		return err
	}
	var why reason.Reason
	var action reason.Action
	if err := errors.Join(why.UnmarshalText([]byte(args[0])), action.UnmarshalText([]byte(args[1]))); err != nil {
		return err
	}
	if _, repeat := o.On[why]; repeat {
		return fmt.Errorf("on %s is given twice; accepted: one `on` for each reason", why)
	}
	if o.On == nil {
		o.On = map[reason.Reason]reason.Action{}
	}
	o.On[why] = action
	return nil
}

func readExempt(line *lexer.Dispenser, o *policy.Options) error {
	args, err := values(line, 1, many)
	o.Exempt = []agent.Purpose{}
	if err != nil || slices.Equal(args, []string{"none"}) {
		return err
	}
	for _, arg := range args {
		var purpose agent.Purpose
		if err := purpose.UnmarshalText([]byte(arg)); err != nil {
			return fmt.Errorf("%w; or none, alone", err)
		}
		o.Exempt = append(o.Exempt, purpose)
	}
	return nil
}

func readOptOut(line *lexer.Dispenser, o *policy.Options) error {
	args, err := values(line, 1, many)
	for i := 0; err == nil && i < len(args); i++ {
		var purpose agent.Purpose
		if err = purpose.UnmarshalText([]byte(args[i])); err == nil {
			o.OptOut, err = append(o.OptOut, purpose), policy.CheckOptOut(purpose)
		}
	}
	return err
}

func readScraping(line *lexer.Dispenser, limits *policy.Scraping) error {
	if line.NextArg() {
		return errUsage
	}
	count := func(usage string, to *policy.Count) option {
		return single(usage, func(value string) error { return to.UnmarshalJSON([]byte(value)) })
	}
	err := readBlock(line, "scraping", []option{
		parsed("pages COUNT/DURATION", &limits.Pages), count("run COUNT", &limits.Run), count("disallowed_run COUNT", &limits.DisallowedRun),
	})
	if err == nil && *limits == (policy.Scraping{}) {
		return errUsage
	}
	return err
}

func readBan(line *lexer.Dispenser, o *policy.Options) error {
	ban := new(policy.BanOptions)
	o.Ban = ban
	if args := line.RemainingArgs(); len(args) > 0 {
		if ban.Off = true; !slices.Equal(args, []string{"off"}) || line.Next() {
			return errUsage
		}
		return nil
	}
	err := readBlock(line, "ban", []option{
		parsed("after COUNT/DURATION", &ban.After),
		parsed("for DURATION", &ban.For),
		parsed("max DURATION", &ban.Max),
		parsed("scope site|server", &ban.Scope),
	})
	if err != nil {
		return err
	}
	if *ban == (policy.BanOptions{}) {
		return errUsage
	}
	_, err = ban.Resolve()
	return err
}

func parseDashboard(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
	h.Next()
	if h.NextArg() {
		return nil, h.Errf("unexpected %q; accepted: gatekeeper_dashboard [MATCHER], with any options in a block", h.Val())
	}
	d := new(plugin.Dashboard)
	return d, readBlock(h.Dispenser, "gatekeeper_dashboard", []option{flag("all_sites", &d.AllSites), flag("no_auth", &d.NoAuth)})
}
