package agent

import (
	"cmp"
	_ "embed" // for the catalogue
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/BurntSushi/toml"

	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

//go:embed catalogue.toml
var catalogueText string

// groupData is a [[group]] of catalogue.toml, where the fields are explained.
type groupData struct {
	Operator   string         `toml:"operator"`
	Purpose    Purpose        `toml:"purpose"`
	Leading    bool           `toml:"leading"`
	OwnDevice  bool           `toml:"own_device"`
	AppStack   bool           `toml:"app_stack"`
	DNS        []string       `toml:"dns"`
	Addresses  []netip.Prefix `toml:"addresses"`
	Lists      []string       `toml:"lists"`
	ListFilter string         `toml:"list_filter"`
	Complete   string         `toml:"complete"`
	Names      []string       `toml:"names"`
	Bots       []definition   `toml:"bots"`
}

// definition is a bot of a group: its entry, and the tokens that lead to it.
type definition struct {
	Entry
	Tokens          []string `toml:"tokens"` // an empty list is not a missing one
	OwnDeviceTokens []string `toml:"own_device_tokens"`
	OwnDNS          []string `toml:"dns"`
	OwnLists        []string `toml:"lists"`
	Signer          string   `toml:"signer"`
	term            term     // what its tokens mean, but for the entry
}

// completeMethods has the values of a group's "complete".
var completeMethods = map[string]verify.Methods{
	"":          {},
	"dns":       {DNSComplete: true},
	"dns+lists": {DNSComplete: true, ListsExtendDNS: true},
	"dns-ipv4":  {DNSCompleteIPv4Only: true},
	"lists":     {ListsComplete: true},
}

var builtIns = sync.OnceValues(func() ([]definition, error) { return parseCatalogue(catalogueText) })

func parseCatalogue(text string) ([]definition, error) {
	var file struct {
		Groups []groupData               `toml:"group"`
		Ranges map[string][]netip.Prefix `toml:"known_ranges"`
	}
	meta, err := toml.Decode(text, &file)
	if err != nil {
		return nil, err
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return nil, fmt.Errorf("unknown key %s", unknown[0])
	}
	var all []definition
	for _, group := range file.Groups {
		if _, ok := completeMethods[group.Complete]; !ok {
			return nil, fmt.Errorf("complete is %q; accepted values: dns, dns+lists, dns-ipv4, lists", group.Complete)
		}
		for _, name := range group.Names {
			group.Bots = append(group.Bots, definition{Entry: Entry{Name: name}})
		}
		for _, bot := range group.Bots {
			bot.inherit(group)
			bot.KnownRanges = file.Ranges[bot.Operator]
			all = append(all, bot)
		}
	}
	return all, nil
}

// inherit fills in the defaults, and what the bots of a group share.
func (d *definition) inherit(g groupData) {
	d.Operator, d.Purpose = cmp.Or(d.Operator, g.Operator), cmp.Or(d.Purpose, g.Purpose)
	d.term = term{leading: g.Leading, ownDevice: g.OwnDevice, appStack: g.AppStack}
	if d.Tokens == nil {
		d.Tokens = []string{d.Name}
	}
	if len(d.RobotsNames) == 0 {
		d.RobotsNames = []string{d.Name}
	}
	d.Methods = completeMethods[g.Complete]
	d.DNS, d.Addresses = slices.Concat(g.DNS, d.OwnDNS), g.Addresses
	for _, url := range slices.Concat(g.Lists, d.OwnLists) {
		d.Lists = append(d.Lists, verify.List{URL: url, Filter: g.ListFilter})
	}
	if d.Signer != "" {
		d.SignatureAgents = []string{d.Signer}
	}
}
