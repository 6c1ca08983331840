package cli

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin/complain"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

func why(c *call) error {
	answer, err := ask[admin.Answer](c, http.MethodGet, "why", url.Values{"q": c.args}, nil)
	if err != nil {
		return err
	}
	c.line("%s", answer.Summary)
	for _, explanation := range answer.Explanations() {
		c.line("")
		c.line("%s", explanation.Title)
		for _, line := range explanation.Lines {
			c.line("  %s", line)
		}
	}
	return c.json(answer)
}

func draftComplaint(c *call) error {
	addr := clientip.ParseAddr(c.args[0])
	if !addr.IsValid() {
		return fmt.Errorf("%q is not an IP address", c.args[0])
	}
	evidence, err := ask[admin.Answer](c, http.MethodGet, "why", url.Values{"q": {addr.String()}}, nil)
	if err != nil {
		return err
	}
	// With nothing to complain of, the registry need not be asked.
	if _, err := complain.Draft(addr, complain.Contact{}, evidence.Refusals, evidence.Bans); err != nil {
		return err
	}
	contact, err := complain.FindContact(c.Context(), http.DefaultClient, c.rdap, addr)
	if err != nil {
		c.PrintErrf("Note: no abuse contact was found, so look it up with `whois %s`: %.500q\n", addr, err.Error())
	}
	note, err := complain.Draft(addr, contact, evidence.Refusals, evidence.Bans)
	if err != nil {
		return err
	}
	fmt.Fprint(c.text, note)
	return c.json(note)
}
