package replay

import (
	"fmt"
	"net/netip"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/finding"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/replay/accesslog"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// gaps counts the lines on which a replay may differ from the live gate.
type gaps struct {
	otherSites, unguarded, rewinds int
	judged, unchecked, partial     int

	ruleless   bool // some site had no rules
	lastRobots *rules.File

	// Peers that stand for no client; whose forwarded address was taken; whose was not.
	addressless, believed, disbelieved peers

	browsers browsers
}

// browsers tells a log from which a filter took headers: in it, no browser looks like itself.
type browsers struct {
	anyGenuine, severalDisguised bool
	firstDisguised               netip.Addr
	evidence                     visit.Disguise
}

func (b *browsers) see(v *visit.Visit) {
	switch {
	case b.anyGenuine || !v.SendsFetchMetadata || !v.HTTPS || v.Partial || !v.Facts.Request.Page:
	case v.Disguise == visit.NoDisguise:
		b.anyGenuine = true
	case v.Disguise == v.LoggedDisguise: // the live gate saw the same
	case b.evidence == visit.NoDisguise:
		b.firstDisguised, b.evidence = v.Peer, v.Disguise
	case v.Peer != b.firstDisguised:
		b.severalDisguised = true
	}
}

func (g *gaps) countGaps(v *visit.Visit) {
	g.judged++
	g.browsers.see(v)
	if v.Partial {
		g.partial++
	}
	if file := v.Site.Robots().File; file != g.lastRobots {
		g.lastRobots, g.ruleless = file, g.ruleless || file.Group("*") == nil && len(file.Agents()) == 0
	}
	if !v.Address.IsValid() {
		g.addressless.add(v.Peer)
	} else if v.Proof == verify.Unknown && !v.CheckFailed {
		g.unchecked++
	}
}

// explain tells the reader what the logs could not show, the gravest first.
func (g *gaps) explain(r *report.Report, stats accesslog.Stats) {
	// Nearly every log has some health checks from a private address, and some clients that make up a forwarding header.
	most := func(lines int) bool { return lines > g.judged/2 }
	r.Blind.Addresses = r.Blind.Addresses || most(g.addressless.lines)
	r.Blind.Forgeries = r.Blind.Forgeries || g.unchecked > 0
	r.Blind.Disguises, r.Blind.Rules = g.partial > 0, g.ruleless
	if b := g.browsers; b.severalDisguised && !b.anyGenuine {
		r.Findings = append(r.Findings, finding.Finding{
			Code: finding.HiddenHeaders, Subject: "browsers",
			Problem: fmt.Sprintf("every current browser in the log looks disguised (the first by `%s`), so readers may have been counted as bots", b.evidence),
			Fix:     "if the log's `format filter` deletes request headers, have it keep Sec-Fetch-*, Sec-CH-UA and Accept-*",
		})
	}

	add := func(count int, format string, more ...any) {
		if count > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf(format, append([]any{count}, more...)...))
		}
	}
	remedy := ""
	if most(g.addressless.lines) {
		remedy = " Have the server log X-Forwarded-For; if it does, say where with --log-format."
	}
	add(g.addressless.lines, "Lines with no client's address%[2]s: %[1]d. For these, forged names, bans and limits by address cannot be judged.%[3]s",
		g.addressless.example(", only a proxy's or a private one such as "), remedy)
	if most(g.disbelieved.lines) {
		add(g.disbelieved.lines, "Lines whose forwarded address was not believed, as they come from a public address%[2]s: %[1]d. "+
			"If that is your proxy, list it in trusted_proxies and give --config.", g.disbelieved.example(" such as "))
	}
	add(g.believed.lines, "Lines judged by their forwarded address, as they come from a proxy%[2]s: %[1]d. "+
		"The live gate does so only for a proxy in trusted_proxies.", g.believed.example(" such as "))
	add(g.unchecked, "Claims to a name that needs DNS or a download, taken on trust: %d. Use --verify to find the forged ones.")
	add(g.partial, "Lines without request headers, where disguised browsers cannot be told: %d.")
	add(g.unguarded, "Requests that no gate in the config guards, counted as served: %d.")
	add(g.otherSites, "Lines of other sites, left out: %d.")
	add(g.rewinds, "Jumps back in time, each of which starts strikes, bans and pace afresh: %d. Name the files one by one to have them merged.")
	r.Notes = append(r.Notes, stats.Warnings...)
	for _, example := range stats.Examples {
		r.Notes = append(r.Notes, "Skipped "+example)
	}
}

func (p *peers) example(lead string) string {
	if !p.first.IsValid() {
		return ""
	}
	return lead + p.first.String()
}
