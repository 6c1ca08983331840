package site

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"weak"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/lru"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

const (
	// Grace is how long crawlers may go on obeying a cached robots.txt.
	Grace = 24 * time.Hour

	maxEarlier = 8
	// historyFormat versions the stored form of Robots.
	historyFormat = 1
)

// Robots is a site's robots.txt, with the versions that it lately replaced.
// Whole versions are kept, not a date for each rule, because a URL is also
// closed by removing an Allow or a group. It never changes once made.
type Robots struct {
	*edition
	earlier []replaced // oldest first
}

type edition struct {
	File  *rules.File
	Names *agent.Names
	body  []byte
}

type replaced struct {
	*edition
	at time.Time
}

var noRules = NewRobots(nil)

// editions lets the hosts of a wildcard site share one compiled file.
var editions = lru.New[[sha256.Size]byte, weak.Pointer[edition]](1024)

// editionOf also reports whether body had to be compiled.
func editionOf(body []byte) (e *edition, fresh bool) {
	// One byte past the limit is kept, for the parser to warn of.
	body = body[:min(len(body), rules.MaxSize+1)]
	sum := sha256.Sum256(body)
	if known, ok := editions.Get(sum); ok {
		if e = known.Value(); e != nil {
			return e, false
		}
	}
	file := rules.Parse(body)
	e = &edition{File: file, Names: agent.NewNames(file.Agents()), body: bytes.Clone(body)}
	editions.Put(sum, weak.Make(e))
	return e, true
}

// NewRobots returns a first copy. Its rules count as old, since nothing shows otherwise.
func NewRobots(body []byte) *Robots {
	e, _ := editionOf(body)
	return &Robots{edition: e}
}

// RobotsOf is NewRobots for a file that is parsed already, and will be neither replaced nor stored.
func RobotsOf(file *rules.File) *Robots {
	return &Robots{edition: &edition{File: file, Names: agent.NewNames(file.Agents())}}
}

// Next returns the copy in force once the site serves body.
func (r *Robots) Next(body []byte, now time.Time) *Robots {
	e, _ := editionOf(body)
	earlier := slices.DeleteFunc(slices.Clone(r.earlier), func(old replaced) bool { return now.Sub(old.at) >= Grace })
	if e == r.edition && len(earlier) == len(r.earlier) {
		return r
	}
	if !bytes.Equal(withoutComments(e.body), withoutComments(r.body)) {
		earlier = append(earlier, replaced{r.edition, now})
	}
	if len(earlier) > maxEarlier {
		earlier = mergeClosest(earlier)
	}
	return &Robots{edition: e, earlier: earlier}
}

// mergeClosest makes one version of the two neighbours that together were in force
// for the shortest time. The older takes over the other's time, so that a grace
// may grow by a few hours, and is not cut short.
func mergeClosest(earlier []replaced) []replaced {
	life := func(i int) time.Duration { return earlier[i].at.Sub(earlier[i-2].at) }
	shortest := 2
	for i := 3; i < len(earlier); i++ {
		if life(i) < life(shortest) {
			shortest = i
		}
	}
	earlier[shortest-1].at = earlier[shortest].at
	return slices.Delete(earlier, shortest, shortest+1)
}

// withoutComments keeps a file that is stamped with the time from looking edited.
func withoutComments(body []byte) (rest []byte) {
	for line := range bytes.FieldsFuncSeq(body, func(r rune) bool { return r == '\r' || r == '\n' }) {
		line, _, _ = bytes.Cut(line, []byte("#"))
		if line = bytes.TrimSpace(line); len(line) > 0 {
			rest = append(append(rest, line...), '\n')
		}
	}
	return rest
}

// Cached returns the earlier versions that a crawler may still be obeying.
func (r *Robots) Cached(now time.Time) (files []*rules.File) {
	for _, old := range r.earlier {
		if now.Sub(old.at) < Grace {
			files = append(files, old.File)
		}
	}
	return files
}

type storedRobots struct {
	Format  int             `json:"format"`
	Body    []byte          `json:"body"`
	Earlier []storedVersion `json:"earlier,omitempty"`
}

type storedVersion struct {
	Body       []byte    `json:"body"`
	ReplacedAt time.Time `json:"replaced_at"`
}

func (r *Robots) encode() ([]byte, error) {
	stored := storedRobots{Format: historyFormat, Body: r.body}
	for _, old := range r.earlier {
		stored.Earlier = append(stored.Earlier, storedVersion{old.body, old.at})
	}
	return json.Marshal(stored)
}

func decodeRobots(data []byte) (*Robots, error) {
	var stored storedRobots
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, err
	}
	if stored.Format != historyFormat {
		return nil, fmt.Errorf("it has format %d, and this version reads %d", stored.Format, historyFormat)
	}
	r := NewRobots(stored.Body)
	for _, old := range stored.Earlier {
		e, _ := editionOf(old.Body)
		r.earlier = append(r.earlier, replaced{e, old.ReplacedAt})
	}
	return r, nil
}
