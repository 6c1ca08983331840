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
	Bots       []botData      `toml:"bots"`
}

type botData struct {
	Name            string    `toml:"name"`
	Operator        string    `toml:"operator"`
	Purpose         Purpose   `toml:"purpose"`
	Tokens          *[]string `toml:"tokens"` // a pointer, since an empty list is not a missing one
	OwnDeviceTokens []string  `toml:"own_device_tokens"`
	Robots          []string  `toml:"robots"`
	Fallbacks       []string  `toml:"fallbacks"`
	TrainingToken   string    `toml:"training_token"`
	AlsoAllowedAs   []string  `toml:"also_allowed_as"`
	IgnoresStar     bool      `toml:"ignores_star"`
	DNS             []string  `toml:"dns"`
	Lists           []string  `toml:"lists"`
	Signer          string    `toml:"signer"`
}

// definition is an entry with the tokens that lead to it.
type definition struct {
	entry           Entry
	tokens          []string
	ownDeviceTokens []string
	leading         bool
	ownDevice       bool
	appStack        bool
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
		for _, name := range group.Names {
			group.Bots = append(group.Bots, botData{Name: name})
		}
		for _, bot := range group.Bots {
			b, err := group.expand(bot)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", bot.Name, err)
			}
			b.entry.KnownRanges = file.Ranges[b.entry.Operator]
			all = append(all, b)
		}
	}
	return all, nil
}

func (g groupData) expand(bot botData) (definition, error) {
	e := Entry{
		Name:          bot.Name,
		Operator:      cmp.Or(bot.Operator, g.Operator),
		Purpose:       cmp.Or(bot.Purpose, g.Purpose),
		RobotsNames:   bot.Robots,
		FallbackNames: bot.Fallbacks,
		TrainingToken: bot.TrainingToken,
		AlsoAllowedAs: bot.AlsoAllowedAs,
		IgnoresStar:   bot.IgnoresStar,
		Methods:       verify.Methods{DNS: slices.Concat(g.DNS, bot.DNS), Addresses: g.Addresses},
	}
	if len(e.RobotsNames) == 0 {
		e.RobotsNames = []string{bot.Name}
	}
	for _, url := range slices.Concat(g.Lists, bot.Lists) {
		e.Lists = append(e.Lists, verify.List{URL: url, Filter: g.ListFilter})
	}
	if bot.Signer != "" {
		e.SignatureAgents = []string{bot.Signer}
	}
	switch g.Complete {
	case "":
	case "dns":
		e.DNSComplete = true
	case "dns+lists":
		e.DNSComplete, e.ListsExtendDNS = true, true
	case "dns-ipv4":
		e.DNSCompleteIPv4Only = true
	case "lists":
		e.ListsComplete = true
	default:
		return definition{}, fmt.Errorf("complete is %q; accepted values: dns, dns+lists, dns-ipv4, lists", g.Complete)
	}
	b := definition{
		entry: e, tokens: []string{bot.Name}, ownDeviceTokens: bot.OwnDeviceTokens,
		leading: g.Leading, ownDevice: g.OwnDevice, appStack: g.AppStack,
	}
	if bot.Tokens != nil {
		b.tokens = *bot.Tokens
	}
	return b, nil
}
