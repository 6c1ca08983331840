package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
)

type listedBot struct {
	Name        string        `json:"name"`
	Operator    string        `json:"operator,omitempty"`
	Kind        agent.Kind    `json:"kind"`
	Purpose     agent.Purpose `json:"purpose"`
	RobotsNames []string      `json:"robots_names"` // the groups that it follows, its own first
	Proof       []string      `json:"proof"`
	Refutable   bool          `json:"refutable"`
}

func botsCommand() *cobra.Command {
	var purposes []string
	cmd := newCommand(spec{
		use:   "bots [--purpose P]",
		short: "Lists the bots of the built-in catalogue",
		long:  "Each has its purpose, the robots.txt groups that it follows, and its ways to prove its name.",
		run:   func(c *call) error { return listBots(c, purposes) },
	})
	cmd.Flags().StringSliceVar(&purposes, "purpose", nil, "Only bots of this purpose, such as ai-training; may be repeated")
	return cmd
}

func listBots(c *call, purposeNames []string) error {
	purposes := make([]agent.Purpose, len(purposeNames))
	for i, name := range purposeNames {
		if err := purposes[i].UnmarshalText([]byte(name)); err != nil {
			return err
		}
	}
	catalog, err := agent.NewCatalog()
	if err != nil {
		return err
	}
	bots := []listedBot{}
	for _, e := range catalog.Entries() {
		if len(purposes) == 0 || slices.Contains(purposes, e.Purpose) {
			bots = append(bots, listedBot{
				Name: e.Name, Operator: e.Operator, Kind: e.Purpose.Kind(), Purpose: e.Purpose,
				RobotsNames: slices.Concat(e.RobotsNames, e.FallbackNames), Proof: proofMethods(e), Refutable: e.Refutable(),
			})
		}
	}
	slices.SortFunc(bots, func(a, b listedBot) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	if c.format == jsonFormat {
		return printJSON(c, bots)
	}
	table := tabwriter.NewWriter(c.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tPURPOSE\tOPERATOR\tPROOF\tROBOTS.TXT GROUPS")
	for _, bot := range bots {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", bot.Name, bot.Purpose, cmp.Or(bot.Operator, "-"),
			cmp.Or(strings.Join(bot.Proof, ","), "-"), strings.Join(bot.RobotsNames, ", "))
	}
	return table.Flush()
}

func proofMethods(e *agent.Entry) []string {
	has := map[string]int{"dns": len(e.DNS), "addresses": len(e.Addresses), "list": len(e.Lists), "signature": len(e.SignatureAgents)}
	return slices.DeleteFunc([]string{"dns", "addresses", "list", "signature"}, func(method string) bool { return has[method] == 0 })
}
