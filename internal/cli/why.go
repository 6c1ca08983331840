package cli

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin/complain"
)

func (c *call) why(query string) (admin.Answer, error) {
	return ask[admin.Answer](c.server, http.MethodGet, "why", url.Values{"q": {query}}, nil)
}

func whyCommand() *cobra.Command {
	return newCommand(spec{
		use:     "why ID_OR_IP_OR_NAME",
		short:   "Explains why a client was refused or flagged, and how to let it in or keep it out",
		long:    "It takes the reference from a refusal, an address or range, or a client's name as a report shows it.",
		minArgs: 1, maxArgs: 1,
		run: func(c *call) error {
			answer, err := c.why(c.args[0])
			if err != nil {
				return err
			}
			return show(c, answer, func() {
				c.line("%s", answer.Summary)
				for _, explanation := range answer.Explanations() {
					c.line("")
					c.line("%s", explanation.Title)
					for _, line := range explanation.Lines {
						c.line("  %s", line)
					}
				}
			})
		},
		site: "Only this site's refusals",
	})
}

func complainCommand() *cobra.Command {
	var rdap string
	cmd := newCommand(spec{
		use:     "complain IP",
		short:   "Drafts a polite note to an address's abuse contact, with the evidence",
		long:    "It finds the contact by RDAP, and sends nothing. If RDAP fails, the note has no recipient.",
		minArgs: 1, maxArgs: 1, run: func(c *call) error { return draftComplaint(c, rdap) },
		site: "Only this site's evidence",
	})
	cmd.Flags().StringVar(&rdap, "rdap", complain.DefaultServer, "The RDAP server's URL")
	return cmd
}

func draftComplaint(c *call, rdap string) error {
	addr, err := netip.ParseAddr(c.args[0])
	if err != nil {
		return fmt.Errorf("%q is not an IP address", c.args[0])
	}
	addr = addr.Unmap()
	evidence, err := c.why(addr.String())
	if err != nil {
		return err
	}
	// With nothing to complain of, the registry need not be asked.
	if _, err := complain.Draft(addr, complain.Contact{}, evidence.Refusals, evidence.Bans); err != nil {
		return err
	}
	contact, err := complain.FindContact(c.Context(), http.DefaultClient, rdap, addr)
	if err != nil {
		c.PrintErrf("Note: no abuse contact was found, so look it up with `whois %s`: %.500q\n", addr, err.Error())
	}
	note, err := complain.Draft(addr, contact, evidence.Refusals, evidence.Bans)
	if err != nil {
		return err
	}
	return show(c, note, func() { fmt.Fprint(c.out, note) })
}
