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

// historyState is how far the search for a site's stored copy has come.
type historyState uint8

const (
	reading    historyState = iota
	unreadable              // the store failed, and is tried again with each fetch
	restored                // so a save overwrites nothing unseen
)

// index lists the hosts of a pool that have a history, so that an invented one costs the store nothing.
type index struct {
	listing  sync.Mutex // held while the store is read, and guards these two
	listedAt time.Time
	listErr  error

	hosts map[string]bool
	// What this config has added.
	addedDistinct, addedOthers, addedBytes int
}

// notePrefix ends in a slash, which no host holds, so that it is the prefix of no other host's.
func notePrefix(s *Site) string { return folder + s.Name + "/" }

func (c *Cache) noteName(s *Site) string {
	return notePrefix(s) + strconv.FormatUint(xxhash.Sum64String(c.opts.Origin), 36)
}

func (c *Cache) startRestoring(s *Site) { c.start(&s.restoring, func() { c.restore(s) }) }

// restore puts the stored copy in force. What the site has answered while the store took its time comes after it.
func (c *Cache) restore(s *Site) {
	notes, err := c.notesOf(s) // the ledger logs a store's outage itself
	stored := c.decodeHistory(s, notes)
	s.mu.Lock()
	defer s.mu.Unlock()
	// A note that still waits for a failing store is newer than any in it.
	if s.history = restored; err != nil && stored == nil {
		s.history = unreadable
	}
	held, now := s.Robots(), c.opts.Now()
	if stored != nil {
		held = stored.Next(c.amended(s, stored.own), now) // opt_out may have changed
		held.missingSince, s.stored = stored.missingSince, stored
	}
	c.update(s, held, now)
}

func (c *Cache) notes(prefix string) ([]ledger.Note, error) {
	ctx, cancel := context.WithTimeout(c.ctx, fetchTimeout)
	defer cancel()
	return c.opts.Ledger.Notes(ctx, prefix, c.opts.Now())
}

func (c *Cache) notesOf(s *Site) ([]ledger.Note, error) {
	if s.pool != nil {
		if listed, err := c.isListed(s.pool, s.Name); !listed {
			return nil, err
		}
	}
	return c.notes(notePrefix(s))
}

// isListed looks a host up in the pool's index, which it fills first if need be.
func (c *Cache) isListed(p *pool, name string) (bool, error) {
	p.listing.Lock()
	defer p.listing.Unlock()
	var notes []ledger.Note
	if p.listedAt.IsZero() || p.listErr != nil && time.Since(p.listedAt) >= soon {
		notes, p.listErr = c.notes(folder)
		p.listedAt = time.Now()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, note := range notes {
		host, _, _ := strings.Cut(strings.TrimPrefix(note.Name, folder), "/")
		p.hosts[strings.Clone(host)] = true
	}
	return p.hosts[name], p.listErr
}

// decodeHistory reads this origin's note. Failing that it takes one from before this
// config, as the owner may have moved the site to another port or file.
func (c *Cache) decodeHistory(s *Site, notes []ledger.Note) *Robots {
	var best ledger.Note
	for _, note := range notes {
		if note.Name == c.noteName(s) {
			best = note
			break
		}
		if note.Expires.Before(c.made.Add(historyLife-time.Second)) && note.Expires.After(best.Expires) {
			best = note
		}
	}
	robots, err := decodeRobots(best.Value)
	if err != nil && best.Name != "" {
		c.opts.Logger.Warn("the stored history of robots.txt cannot be read, and starts afresh", "site", s.Name, "error", err)
	}
	return robots
}

// save stores the history of s if it has changed, and otherwise once a day while the site confirms it.
func (c *Cache) save(s *Site, now time.Time) {
	robots := s.Robots()
	unchanged := s.stored != nil && robots.equal(s.stored)
	if !robots.isCopy() || unchanged && (now.Sub(s.storedAt) < Grace || s.answer.outcome == failed) || s.pool != nil && !s.pool.mayStore(s) {
		return
	}
	value, err := robots.encode()
	if err == nil && c.opts.Ledger.PutNote(ledger.Note{Name: c.noteName(s), Value: value, Expires: now.Add(historyLife)}) {
		s.stored, s.storedAt = robots, now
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

func (r *Robots) encode() ([]byte, error) {
	stored := storedRobots{Format: historyFormat, Body: r.body, MissingSince: r.missingSince}
	if r.own != r.version {
		stored.Own = new(append([]byte{}, r.own.body...)) // not nil, which would be written as null
	}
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
	r.missingSince = stored.MissingSince
	if stored.Own != nil {
		r.own = versionOf(*stored.Own)
	}
	for _, old := range stored.Earlier {
		r.earlier = append(r.earlier, replaced{versionOf(old.Body), old.ReplacedAt})
	}
	return r, nil
}
