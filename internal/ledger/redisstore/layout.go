package redisstore

import (
	"embed"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// version is the layout's. Any change to a key or a record that an older server would misread needs a new one.
//
// {PREFIX}:layout holds the version, and a server that finds a later one touches nothing.
// The other keys begin with {PREFIX}:1: and are:
//
//	head                      hash: the log's last number and token, its size, and the number of bans
//	log                       list: the changes of the last ten minutes; see lua/exchange.lua
//	bans:permanent, :timed    sorted sets, by id: bans, unbans and allowances; see kind
//	bans:expiry               sorted set: when each timed record may be forgotten
//	refusals:plain, :doubtful, :flagged    sorted sets, by time
//	marks:FACT                sorted sets, by expiry
//	notes:FOLDER              sorted set, by name, with notes:FOLDER/expiry and /size; see lua/put_notes.lua
//	claim:NAME                string: who sends a scheduled report
//
// Unknown reasons, origins, facts, counters and kinds of record are no junk, and stay in Redis.
//
// Layout 1 lacks refusals:flagged, and its readers take an unknown reason for junk. Its records
// are all valid in layout 2, so the migration is to raise the number, and no ban is ever absent.
const version = "2"

// keySpace changes only with a layout that cannot use the keys of the one before.
const keySpace = "1"

//go:embed lua
var lua embed.FS

var (
	exchangeScript = newScript("exchange")
	pageScript     = newScript("page")
	putNotesScript = newScript("put_notes")
	claimScript    = newScript("claim")
)

func newScript(name string) *redis.Script {
	// The files are built in.
	prelude, _ := lua.ReadFile("lua/prelude.lua")
	source, _ := lua.ReadFile("lua/" + name + ".lua")
	constants := "local VERSION, MAX_REFUSALS = " + version + ", " + strconv.Itoa(ledger.MaxRefusals) + "\n"
	return redis.NewScript(constants + string(prelude) + string(source))
}

// layout names the keys under one prefix. The prefix is their hash tag, which
// puts them on one node of a cluster, where a script can reach them all.
type layout string

// keys returns the version's key, which every script takes first, and then the named ones.
func (l layout) keys(names ...string) []string {
	keys := []string{"{" + string(l) + "}:layout"}
	for _, name := range names {
		keys = append(keys, "{"+string(l)+"}:"+keySpace+":"+name)
	}
	return keys
}

// sortedSet is a sorted set that a server reads in full when it joins.
type sortedSet struct {
	name string
	kind kind
}

var sortedSets = func() []sortedSet {
	all := []sortedSet{
		{"bans:permanent", banKind}, {"bans:timed", banKind},
		{"refusals:plain", refusalKind}, {"refusals:doubtful", refusalKind}, {"refusals:flagged", refusalKind},
	}
	for fact := range ledger.FactKinds {
		all = append(all, sortedSet{"marks:" + strconv.Itoa(fact), markKind})
	}
	return all
}()

// exchangeKeys is in the order that exchange.lua expects.
func (l layout) exchangeKeys() []string {
	names := []string{"head", "log", "bans:expiry"}
	for _, set := range sortedSets {
		names = append(names, set.name)
	}
	return l.keys(names...)
}
