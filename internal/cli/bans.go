package cli

import (
	"bufio"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"text/tabwriter"

	"github.com/gaissmai/bart"
	"github.com/spf13/cobra"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// The admin routes that hold the two kinds of record.
const (
	bansRoute    = "bans"
	allowedRoute = "allowed"
)

func (c *call) list(route string) ([]*ledger.Ban, error) {
	return ask[[]*ledger.Ban](c.server, http.MethodGet, route, nil, nil)
}

func bansCommand() *cobra.Command {
	return newCommand(spec{
		use:        "bans",
		short:      "Lists the running server's bans",
		long:       "--format plain gives one address or range a line, for a firewall, and leaves out what is allowed or only observed.",
		alsoFormat: plainFormat,
		run: func(c *call) error {
			bans, err := c.list(bansRoute)
			switch {
			case err != nil:
				return err
			case c.format == plainFormat:
				return printForFirewall(c, bans)
			}
			return printRecords(c, bans, "No address is banned.")
		},
		site: "Only the bans that bind this site",
	})
}

func allowedCommand() *cobra.Command {
	return newCommand(spec{
		use:   "allowed",
		short: "Lists the addresses that the allow command has let in",
		long:  "The config's own allow lines are not among them.",
		run: func(c *call) error {
			allowances, err := c.list(allowedRoute)
			if err != nil {
				return err
			}
			return printRecords(c, allowances, "No address has been let in.")
		},
		site: "Only the allowances that hold on this site",
	})
}

// printForFirewall leaves out a range that lies within another, since a firewall's set may refuse overlaps.
func printForFirewall(c *call, bans []*ledger.Ban) error {
	allowances, err := c.list(allowedRoute)
	if err != nil {
		return err
	}
	var allowed bart.Lite
	for _, allowance := range allowances {
		allowed.Insert(allowance.Prefix)
	}
	bans = slices.DeleteFunc(bans, func(ban *ledger.Ban) bool { return ban.Origin == ledger.Observed })
	slices.SortFunc(bans, func(a, b *ledger.Ban) int { return a.Prefix.Compare(b.Prefix) })
	var last netip.Prefix
	out := bufio.NewWriter(c.out)
	for _, ban := range bans {
		if last.Overlaps(ban.Prefix) || allowed.LookupPrefix(ban.Prefix) {
			continue
		}
		last = ban.Prefix
		for _, part := range clientip.Without(ban.Prefix, slices.Collect(allowed.Subnets(ban.Prefix))) {
			fmt.Fprintln(out, clientip.String(part))
		}
	}
	return out.Flush()
}

func printRecords(c *call, records []*ledger.Ban, none string) error {
	if c.format == jsonFormat {
		return printJSON(c, records)
	}
	if len(records) == 0 {
		c.line("%s", none)
		return nil
	}
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ADDRESS\tSITE\tORIGIN\tUNTIL\tREASON")
	for _, ban := range records {
		until, why := "no end", ban.Comment
		if !ban.Until.IsZero() {
			until = text.Moment(ban.Until)
		}
		if !ban.Origin.ByHand() {
			if why = string(ban.Reason); ban.Name != "" {
				why += " (" + ban.Name + ")"
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", clientip.String(ban.Prefix),
			text.Printable(admin.Where(ban)), text.Printable(string(ban.Origin)), until, text.Printable(why))
	}
	return table.Flush()
}

func unbanCommand() *cobra.Command {
	return newCommand(spec{
		use:     "unban IP_OR_CIDR",
		short:   "Lifts the bans of an address, or within a range",
		long:    "The address starts afresh: it has no strikes, and its next ban is not doubled.",
		minArgs: 1, maxArgs: 1,
		run:  func(c *call) error { return end(c, bansRoute) },
		site: "Lift only this site's own bans",
	})
}

func revokeCommand() *cobra.Command {
	return newCommand(spec{
		use:     "revoke IP_OR_CIDR",
		short:   "Ends the allowances of an address, or within a range",
		long:    "The address is judged like any other again, and any ban of it binds again.",
		minArgs: 1, maxArgs: 1,
		run:  func(c *call) error { return end(c, allowedRoute) },
		site: "End only this site's own allowances",
	})
}

func end(c *call, route string) error {
	ended, err := ask[[]*ledger.Ban](c.server, http.MethodDelete, route, url.Values{"address": c.args}, nil)
	if err != nil {
		return err
	}
	err = show(c, ended, func() {
		for _, record := range ended {
			c.line("%s", tellEnded(record))
		}
	})
	prefix, notARange := clientip.ParseRange(c.args[0])
	if notARange != nil && len(ended) > 0 {
		prefix = ended[0].Prefix
	}
	if left, err := c.list(route); err != nil {
		c.warn("What is still in force could not be listed: " + err.Error())
	} else {
		c.warn(admin.Remaining(left, prefix)...)
	}
	return err
}

func tellEnded(record *ledger.Ban) string {
	what, note := fmt.Sprintf("Lifted the %s ban", record.Origin), ""
	if record.IsAllowance() {
		what = "Revoked the allowance"
	}
	if record.Comment != "" {
		note = " Its note was: " + record.Comment
	}
	return fmt.Sprintf("%s of %s on %s.%s", what, clientip.String(record.Prefix), admin.Where(record), note)
}
