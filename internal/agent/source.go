package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// maxSourceBots keeps the group that opt_out writes within what crawlers read of a robots.txt.
const maxSourceBots = 5000

// parseSource reads a list of bots in the format of catalogue.toml, or of ai.robots.txt's robots.json.
func parseSource(body []byte) ([]definition, error) {
	body, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	if err != nil {
		return nil, err
	}
	parse := parseCatalogue
	if strings.HasPrefix(strings.TrimSpace(string(body)), "{") {
		parse = parseRobotsJSON
	}
	bots, err := parse(string(body))
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is neither a catalogue in TOML nor a robots.json: %w", err)
	case len(bots) == 0:
		return nil, errors.New("it names no bot")
	case len(bots) > maxSourceBots:
		return nil, fmt.Errorf("it names more than %d bots", maxSourceBots)
	}
	return bots, nil
}

// robots.json says what a bot is for in free text.
var (
	saysSearch   = regexp.MustCompile(`(?i)\bsearch`)
	saysUser     = regexp.MustCompile(`(?i)\b(assistant|agent|user)`)
	saysTraining = regexp.MustCompile(`(?i)\btrain`)
)

func parseRobotsJSON(text string) (bots []definition, err error) {
	var file map[string]struct{ Operator, Function string }
	if err := json.Unmarshal([]byte(text), &file); err != nil {
		return nil, err
	}
	described := false
	for _, key := range slices.Sorted(maps.Keys(file)) {
		function, purpose := file[key].Function, AITraining
		switch {
		case saysTraining.MatchString(function):
		case saysSearch.MatchString(function):
			purpose = AISearch
		case saysUser.MatchString(function):
			purpose = AIUser
		}
		name, _, _ := strings.Cut(strings.TrimSpace(key), "/") // some come with a version
		bots = append(bots, definition{Entry: Entry{Name: name, Purpose: purpose}})
		described = described || function != "" || file[key].Operator != ""
	}
	// An API's error message may be an object of objects too.
	if len(bots) > 0 && !described {
		return nil, errors.New(`no entry has an "operator" or a "function"`)
	}
	return bots, nil
}

// additions are the bots that a catalogue's sources add. They never change once made.
type additions struct {
	entries []*Entry
	byName  map[string]*Entry // by each name and token, in lower case
	tokens  *Names
}

// SourceSummary tells what was left out of a source, beside the bots that the catalogue had.
type SourceSummary struct {
	Added int
	// Unfit are the names that browsers send, that fit any bot, or that cannot stand in robots.txt.
	Unfit []string
	// Unproved are the added bots for which the source gives a proof, which is not taken.
	Unproved []string
}

// LoadSource replaces the bots of the nth source with those in body. After an error, nothing has changed.
// Of two sources with the same name, the one with the lower n wins.
func (c *Catalog) LoadSource(n int, body []byte) (SourceSummary, error) {
	bots, err := parseSource(body)
	if err != nil {
		return SourceSummary{}, err
	}
	c.loading.Lock()
	defer c.loading.Unlock()
	c.sources[n] = bots

	// A name that leads to another bot's group would give that group away with no proof asked.
	taken := map[string]bool{}
	for _, e := range c.entries {
		for _, name := range slices.Concat(e.RobotsNames, e.FallbackNames, e.AlsoAllowedAs, []string{e.Name, e.TrainingToken}) {
			taken[strings.ToLower(name)] = name != ""
		}
	}
	added, summaries := &additions{byName: map[string]*Entry{}}, map[int]SourceSummary{}
	known := func(name string) bool {
		lower := strings.ToLower(name)
		return taken[lower] || taken[productToken(name)] || added.byName[lower] != nil || c.parse(name, nil).Entry != nil
	}
	for _, i := range slices.Sorted(maps.Keys(c.sources)) {
		summaries[i] = added.add(c.sources[i], known)
	}
	added.tokens = NewNames(slices.Sorted(maps.Keys(added.byName)))
	c.added.Store(added)
	return summaries[n], nil
}

var (
	plainName = regexp.MustCompile(`^[[:alnum:]][[:alnum:] ._!/-]{0,62}[[:alnum:]]$`)
	anyBot    = regexp.MustCompile(`(?i)^(web ?)?(bot|robot|crawler|spider|scraper|agent)$`)
)

func unfit(name string) bool {
	return !plainName.MatchString(name) || anyBot.MatchString(name) || usage(name) != byBotsOnly
}

func (a *additions) add(bots []definition, known func(name string) bool) (summary SourceSummary) {
	for _, bot := range bots {
		name := bot.Name
		if known(name) {
			continue
		}
		if unfit(name) {
			summary.Unfit = append(summary.Unfit, text.Shorten(name, maxName))
			continue
		}
		usable := func(names ...string) []string {
			return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return unfit(name) || known(name) })
		}
		e := &Entry{
			Name: name, Operator: text.Shorten(bot.Operator, maxName),
			Purpose: cmp.Or(bot.Purpose, Other), RobotsNames: usable(bot.RobotsNames...),
			TrainingToken: cmp.Or(usable(bot.TrainingToken)...), IgnoresStar: bot.IgnoresStar,
		}
		if len(e.RobotsNames) == 0 {
			e.RobotsNames = []string{name}
		}
		for _, token := range usable(slices.Concat([]string{name, e.TrainingToken}, e.RobotsNames, bot.Tokens, bot.OwnDeviceTokens)...) {
			a.byName[strings.ToLower(token)] = e
		}
		a.entries = append(a.entries, e)
		if summary.Added++; bot.Verifiable() {
			summary.Unproved = append(summary.Unproved, name)
		}
	}
	return summary
}

// withAdditions names a bot that the built-in entries do not know. Since it comes after them, and
// only to what is a bot without it, no source can touch a browser, an app or a claim that has a proof.
func (c *Catalog) withAdditions(a *additions, id Identity, userAgent string) Identity {
	if id.Kind == Person || id.Entry != nil && id.Purpose != Library {
		return id
	}
	found := c.parse(userAgent, a.tokens)
	e := a.byName[strings.ToLower(found.RobotsName)]
	if e == nil || found.Entry != nil {
		return id
	}
	plain := c.parse(userAgent, nil)
	if plain.Kind == Person || plain.OwnDevice || plain.Kind == Helper && !hasPrefixFold(plain.Name, found.RobotsName) {
		// The site's file may have the name only because opt_out put it there.
		if a.byName[strings.ToLower(id.RobotsName)] != nil {
			return plain
		}
		return id
	}
	found.Entry, found.Name, found.Purpose, found.Kind, found.RobotsName = e, e.Name, e.Purpose, e.Purpose.Kind(), id.RobotsName
	return found
}
