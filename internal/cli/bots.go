package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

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

func listBots(c *call) error {
	purposes := make([]agent.Purpose, len(c.purposes))
	for i, name := range c.purposes {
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
	table := tabwriter.NewWriter(c.text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tPURPOSE\tOPERATOR\tPROOF\tROBOTS.TXT GROUPS")
	for _, bot := range bots {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", bot.Name, bot.Purpose, cmp.Or(bot.Operator, "-"),
			cmp.Or(strings.Join(bot.Proof, ","), "-"), strings.Join(bot.RobotsNames, ", "))
	}
	return cmp.Or(table.Flush(), c.json(bots))
}

func proofMethods(e *agent.Entry) []string {
	has := map[string]int{"dns": len(e.DNS), "addresses": len(e.Addresses), "list": len(e.Lists), "signature": len(e.SignatureAgents)}
	return slices.DeleteFunc([]string{"dns", "addresses", "list", "signature"}, func(method string) bool { return has[method] == 0 })
}
