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

// sortedSets are what a server reads in full when it joins, in the order that exchange.lua
// expects. Each name begins with the letter of its records' kind.
var sortedSets = func() []string {
	all := []string{"bans:permanent", "bans:timed", "refusals:plain", "refusals:doubtful", "refusals:flagged"}
	for fact := range ledger.FactKinds {
		all = append(all, "marks:"+strconv.Itoa(fact))
	}
	return all
}()

var exchangeKeys = append([]string{"head", "log", "bans:expiry"}, sortedSets...)
