package site

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

const (
	folder      = "robots/"
	historyLife = 30 * 24 * time.Hour
	// historyFormat versions storedRobots. A field that an older version may ignore needs no new one.
	historyFormat = 1

	// maxStored caps the hosts of a pool that one config adds to the store: the distinct ones, and apart from them the others.
	maxStored = 2000
	// maxStoredBytes caps the others' histories too, as a client can have one large file stored under many names.
	maxStoredBytes = 4 << 20
)

// saved is how a site stands with the store.
type saved struct {
	restored      bool // the store has answered, so that a save overwrites nothing unseen
	restoreFailed bool

	stored        *Robots
	storedMissing time.Time
	storedAt      time.Time
}

// index lists the hosts of a pool that have a history, so that an invented one costs the store nothing.
type index struct {
	list     func() error
	failedAt time.Time
	hosts    map[string]bool
	// What this config has added.
	addedDistinct, addedOthers, addedBytes int
}

// notePrefix ends in a slash, which no host holds, so that it is the prefix of no other host's.
func notePrefix(s *Site) string { return folder + s.Name + "/" }

func (c *Cache) noteName(s *Site) string {
	return notePrefix(s) + strconv.FormatUint(xxhash.Sum64String(c.opts.Origin), 36)
}

// startRestoring looks for the stored copy, unless that is done or under way. The site's mutex is held.
func (c *Cache) startRestoring(s *Site) {
	if last := s.restoring.Load(); s.restored || last.running() || last != nil && time.Since(last.started) < soon {
		return
	}
	s.restoring.Store(c.start(func() {
		// The ledger logs a store's outage itself.
		notes, err := c.notesOf(s)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.stored == nil {
			c.restore(s, notes)
		}
		s.restored, s.restoreFailed = err == nil, err != nil
		c.saveAndReport(s, c.opts.Now())
	}))
}

func (c *Cache) notes(prefix string) ([]ledger.Note, error) {
	ctx, cancel := context.WithTimeout(c.ctx, fetchTimeout)
	defer cancel()
	return c.opts.Ledger.Notes(ctx, prefix, c.opts.Now())
}

func (c *Cache) notesOf(s *Site) ([]ledger.Note, error) {
	p := s.pool
	if p == nil {
		return c.notes(notePrefix(s))
	}
	p.mu.Lock()
	if p.list == nil || !p.failedAt.IsZero() && time.Since(p.failedAt) >= soon {
		p.list, p.failedAt = sync.OnceValue(func() error { return c.listHosts(p) }), time.Time{}
	}
	list := p.list
	p.mu.Unlock()

	err := list()
	p.mu.Lock()
	listed := p.hosts[s.Name]
	p.mu.Unlock()
	if !listed {
		return nil, err
	}
	return c.notes(notePrefix(s))
}

// listHosts fills a pool's index.
func (c *Cache) listHosts(p *pool) error {
	notes, err := c.notes(folder)
	hosts := map[string]bool{}
	for _, note := range notes {
		host, _, _ := strings.Cut(strings.TrimPrefix(note.Name, folder), "/")
		hosts[strings.Clone(host)] = true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hosts = hosts; err != nil {
		p.failedAt = time.Now()
	}
	return err
}

// decodeHistory reads this origin's note. Failing that it takes one from before this
// config, as the owner may have moved the site to another port or file.
func (c *Cache) decodeHistory(s *Site, notes []ledger.Note) (_ *Robots, missingSince time.Time) {
	var best *ledger.Note
	name, prefix := c.noteName(s), notePrefix(s)
	for i, note := range notes {
		if note.Name == name {
			best = &notes[i]
			break
		}
		if strings.HasPrefix(note.Name, prefix) && note.Expires.Before(c.made.Add(historyLife-time.Second)) &&
			(best == nil || note.Expires.After(best.Expires)) {
			best = &notes[i]
		}
	}
	if best == nil {
		return nil, missingSince
	}
	robots, missingSince, err := decodeRobots(best.Value)
	if err != nil {
		c.opts.Logger.Warn("the stored history of robots.txt cannot be read, and starts afresh", "site", s.Name, "error", err)
	}
	return robots, missingSince
}

// restore puts the stored copy in force. What the site has answered while the store took its time comes after it.
func (c *Cache) restore(s *Site, notes []ledger.Note) {
	robots, missingSince := c.decodeHistory(s, notes)
	if robots == nil {
		return
	}
	now := c.opts.Now()
	s.stored, s.storedMissing, s.missingSince = robots, missingSince, missingSince
	c.install(s, robots)
	c.adopt(s, robots.own, now) // opt_out may have changed
	if s.answer.outcome != unasked {
		c.update(s, now)
	}
}

// save stores the history of s if it has changed, and otherwise once a day while the site confirms it.
func (c *Cache) save(s *Site, now time.Time) {
	robots := s.Robots()
	unchanged := robots == s.stored && s.missingSince.Equal(s.storedMissing)
	if robots == noRules || unchanged && (now.Sub(s.storedAt) < Grace || s.answer.outcome == failed) || s.pool != nil && !s.pool.mayStore(s) {
		return
	}
	value, err := robots.encode(s.missingSince)
	if err == nil && c.opts.Ledger.PutNote(ledger.Note{Name: c.noteName(s), Value: value, Expires: now.Add(historyLife)}) {
		s.stored, s.storedMissing, s.storedAt = robots, s.missingSince, now
	}
}

func (p *pool) mayStore(s *Site) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.hosts[s.Name]:
		return true
	case s.distinct.Load() && p.addedDistinct < maxStored:
		p.addedDistinct++
	case p.addedOthers < maxStored && p.addedBytes < maxStoredBytes:
		p.addedOthers++
		p.addedBytes += len(s.Robots().body)
	default:
		return false
	}
	p.hosts[s.Name] = true
	return true
}

// storedRobots is the value of the note robots/HOST/ORIGIN, as JSON.
type storedRobots struct {
	Format  int             `json:"format"`
	Body    []byte          `json:"body"`
	Earlier []storedVersion `json:"earlier,omitempty"`
	// Own is the site's file, where opt_out made Body of it.
	Own *[]byte `json:"own,omitempty"`
	// MissingSince is when the site stopped serving rules, while that has not lasted.
	MissingSince time.Time `json:"missing_since,omitzero"`
}

type storedVersion struct {
	Body       []byte    `json:"body"`
	ReplacedAt time.Time `json:"replaced_at"`
}

func (r *Robots) encode(missingSince time.Time) ([]byte, error) {
	stored := storedRobots{Format: historyFormat, Body: r.body, MissingSince: missingSince}
	if r.own != r.version {
		stored.Own = new(append([]byte{}, r.own.body...)) // not nil, which would be written as null
	}
	for _, old := range r.earlier {
		stored.Earlier = append(stored.Earlier, storedVersion{old.body, old.at})
	}
	return json.Marshal(stored)
}

func decodeRobots(data []byte) (r *Robots, missingSince time.Time, err error) {
	var stored storedRobots
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, missingSince, err
	}
	if stored.Format != historyFormat {
		return nil, missingSince, fmt.Errorf("it has format %d, and this version reads %d", stored.Format, historyFormat)
	}
	r = NewRobots(stored.Body)
	if stored.Own != nil {
		r.own = versionOf(*stored.Own)
	}
	for _, old := range stored.Earlier {
		r.earlier = append(r.earlier, replaced{versionOf(old.Body), old.ReplacedAt})
	}
	return r, stored.MissingSince, nil
}
