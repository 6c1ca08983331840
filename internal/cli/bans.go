package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"text/tabwriter"

	"go4.org/netipx"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// kind is bans or allowances, which have the same three commands.
type kind struct{ route, plural, none string }

var (
	bans       = kind{"bans", "Bans", "No address is banned."}
	allowances = kind{"allowed", "Allowances", "No address has been let in."}
)

func (k kind) list(c *call) ([]*ledger.Ban, error) {
	return ask[[]*ledger.Ban](c, http.MethodGet, k.route, nil, nil)
}

func (k kind) print(c *call) error {
	records, err := k.list(c)
	switch {
	case err != nil:
		return err
	case c.format == plainFormat:
		allowed, err := allowances.list(c)
		if err != nil {
			return err
		}
		return printForFirewall(c.OutOrStdout(), records, allowed)
	case len(records) == 0:
		c.line("%s", k.none)
		return c.json(records)
	}
	table := tabwriter.NewWriter(c.text, 0, 0, 2, ' ', 0)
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
	return cmp.Or(table.Flush(), c.json(records))
}

// printForFirewall joins the ranges that overlap or touch, since a firewall's set may refuse overlaps.
func printForFirewall(w io.Writer, records, allowed []*ledger.Ban) error {
	var banned netipx.IPSetBuilder
	for _, ban := range records {
		if ban.Origin != ledger.Observed {
			banned.AddPrefix(ban.Prefix)
		}
	}
	for _, allowance := range allowed {
		banned.RemovePrefix(allowance.Prefix)
	}
	set, err := banned.IPSet()
	out := bufio.NewWriter(w)
	for _, prefix := range set.Prefixes() {
		fmt.Fprintln(out, clientip.String(prefix))
	}
	return cmp.Or(err, out.Flush())
}

func (k kind) end(c *call) error {
	ended, err := ask[[]*ledger.Ban](c, http.MethodDelete, k.route, url.Values{"address": c.args}, nil)
	if err != nil {
		return err
	}
	for _, record := range ended {
		what, note := fmt.Sprintf("Lifted the %s ban", record.Origin), ""
		if record.IsAllowance() {
			what = "Revoked the allowance"
		}
		if record.Comment != "" {
			note = " Its note was: " + record.Comment
		}
		c.line("%s of %s on %s.%s", what, clientip.String(record.Prefix), admin.Where(record), note)
	}
	prefix, notARange := clientip.ParseRange(c.args[0])
	if notARange != nil && len(ended) > 0 {
		prefix = ended[0].Prefix
	}
	left, err := k.list(c)
	if err != nil {
		c.warn("What is still in force could not be listed: " + err.Error())
	}
	c.warn(admin.Remaining(left, prefix)...)
	return c.json(ended)
}
