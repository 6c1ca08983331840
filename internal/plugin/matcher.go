package plugin

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/gate"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// MatchBot matches helpers and crawlers that meet all its conditions. It works with or without a gate.
type MatchBot struct {
	// The bot has one of these names, in any letter case. Without Verified, that is only its claim.
	Names []string `json:"names,omitempty"`

	// The bot has one of these purposes.
	Purposes []agent.Purpose `json:"purposes,omitempty"`

	// The bot has proved its name.
	Verified bool `json:"verified,omitempty"`

	app  *App
	gate *gate.Gate // only identifies
	// A site that names just our names, so that they are recognised in a User-Agent where no gate ran.
	site       *site.Site
	proxyWatch proxyWatch
}

// CaddyModule returns the Caddy module information.
func (*MatchBot) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.matchers.gatekeeper_bot", New: func() caddy.Module { return new(MatchBot) }}
}

// Provision implements caddy.Provisioner.
func (m *MatchBot) Provision(ctx caddy.Context) (err error) {
	if slices.Contains(m.Names, "") || slices.Contains(m.Purposes, agent.NoPurpose) {
		return errors.New("a name or a purpose is empty")
	}
	var robots strings.Builder
	for _, name := range m.Names {
		robots.WriteString("User-agent: " + name + "\n")
	}
	m.site = site.New("", site.NewRobots([]byte(robots.String())))
	if m.app, err = appOf(ctx); err != nil {
		return err
	}
	m.gate = gate.New(m.app.parts(nil, nil))
	return nil
}

// ShowToMatchers makes gatekeeper_bot judge r by the client in v.
func ShowToMatchers(r *http.Request, v *visit.Visit) {
	caddyhttp.SetVar(r.Context(), outcomeVar, &outcome{claim: claimOf(v)})
}

// MatchWithError implements caddyhttp.RequestMatcherWithError.
func (m *MatchBot) MatchWithError(r *http.Request) (bool, error) {
	if known, ok := caddyhttp.GetVar(r.Context(), outcomeVar).(*outcome); ok {
		return m.fits(known.claim) && (!m.Verified || known.proof == verify.Verified) || m.claimsOurName(r, known), nil
	}
	in := inboundOf(r, nil)
	if in.ownFetch() != nil {
		return false, nil
	}
	m.app.started.Do(m.app.start)
	v := &visit.Visit{Request: visit.Request{Site: m.site}}
	m.app.describe(&in, v)
	m.proxyWatch.Mark(v, m.app.directory, m.app.process.ledger)
	m.gate.Claim(v)
	if m.Verified && m.fits(claimOf(v)) || v.AsSigned != nil {
		m.gate.Prove(r.Context(), v)
		m.proxyWatch.see(m.app, &in, v)
	}
	return m.fits(claimOf(v)) && (!m.Verified || v.Proof == verify.Verified), nil
}

// claimsOurName finds a name that only this matcher knows, which the gate did not look for.
func (m *MatchBot) claimsOurName(r *http.Request, known *outcome) bool {
	if len(m.Names) == 0 || m.Verified || known.proof != verify.None {
		return false
	}
	id := m.app.directory.Catalog.Classify(r.UserAgent(), m.site.Robots().Names)
	return id.RobotsName != "" && m.fits(claim{robotsName: id.RobotsName, kind: id.Kind, purpose: id.Purpose})
}

func (m *MatchBot) fits(c claim) bool {
	// A verified client has proved its catalogue name, not whatever else its User-Agent holds.
	named := func(name string) bool {
		return strings.EqualFold(name, c.name) || !m.Verified && strings.EqualFold(name, c.robotsName)
	}
	return c.kind != agent.Person &&
		(len(m.Names) == 0 || slices.ContainsFunc(m.Names, named)) &&
		(len(m.Purposes) == 0 || slices.Contains(m.Purposes, c.purpose))
}

// UnmarshalCaddyfile reads conditions from the line, from a block, or both:
//
//	gatekeeper_bot [name NAME...] [purpose PURPOSE...] [verified]
func (m *MatchBot) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	for d.Next() {
		for nesting := d.Nesting(); d.NextArg() || d.NextBlock(nesting); {
			if err := m.readCondition(d); err != nil {
				return d.WrapErr(err)
			}
		}
	}
	return nil
}

// readCondition reads up to the next condition, or the end of the line.
func (m *MatchBot) readCondition(d *caddyfile.Dispenser) error {
	condition, values := d.Val(), []string{}
	for d.NextArg() {
		if slices.Contains([]string{"name", "purpose", "verified"}, d.Val()) {
			d.Prev()
			break
		}
		values = append(values, d.Val())
	}
	switch given := len(values) > 0 && !slices.Contains(values, ""); {
	case condition == "verified" && len(values) == 0:
		m.Verified = true
	case condition == "name" && given:
		m.Names = append(m.Names, values...)
	case condition == "purpose" && given:
		purposes, err := policy.Parse[[]agent.Purpose](values)
		m.Purposes = append(m.Purposes, purposes...)
		return err
	default:
		return fmt.Errorf("bad gatekeeper_bot condition %q; accepted: name NAME..., purpose PURPOSE..., verified", condition)
	}
	return nil
}

var (
	_ caddy.Provisioner                 = (*MatchBot)(nil)
	_ caddyfile.Unmarshaler             = (*MatchBot)(nil)
	_ caddyhttp.RequestMatcherWithError = (*MatchBot)(nil)
)
