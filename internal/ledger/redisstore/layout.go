package redisstore

import (
	_ "embed" // for the scripts
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// version is the layout's. Any change to a key or a record that an older server would misread needs a new one.
const version = "1"

var (
	//go:embed lua/prelude.lua
	preludeSource string
	//go:embed lua/exchange.lua
	exchangeSource string
	//go:embed lua/page.lua
	pageSource string
	//go:embed lua/put_notes.lua
	putNotesSource string
	//go:embed lua/claim.lua
	claimSource string

	exchangeScript = newScript(exchangeSource)
	pageScript     = newScript(pageSource)
	putNotesScript = newScript(putNotesSource)
	claimScript    = newScript(claimSource)
)

func newScript(source string) *redis.Script {
	constants := "local VERSION, MAX_REFUSALS = " + version + ", " + strconv.Itoa(ledger.MaxRefusals) + "\n"
	return redis.NewScript(constants + preludeSource + source)
}

// layout names the keys under one prefix. The prefix is their hash tag, which
// puts them on one node of a cluster, where a script can reach them all.
type layout string

// keys returns the version's key, which every script takes first, and then the named ones.
func (l layout) keys(names ...string) []string {
	keys := []string{"{" + string(l) + "}:layout"}
	for _, name := range names {
		keys = append(keys, "{"+string(l)+"}:"+version+":"+name)
	}
	return keys
}

// shelf is a sorted set that a server reads in full when it joins.
type shelf struct {
	name string
	kind kind
}

var shelves = func() []shelf {
	all := []shelf{
		{"bans:permanent", banKind}, {"bans:timed", banKind},
		{"refusals:plain", refusalKind}, {"refusals:doubtful", refusalKind},
	}
	for fact := range ledger.FactKinds {
		all = append(all, shelf{"marks:" + strconv.Itoa(fact), markKind})
	}
	return all
}()

// exchangeKeys is in the order that exchange.lua expects.
func (l layout) exchangeKeys() []string {
	names := []string{"head", "log", "bans:expiry"}
	for _, shelf := range shelves {
		names = append(names, shelf.name)
	}
	return l.keys(names...)
}
