package site

import (
	"bytes"
	"cmp"
	"crypto/sha256"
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
)

// Robots is a site's robots.txt, with the versions that it lately replaced.
// Whole versions are kept, not a date for each rule, because a URL is also
// closed by removing an Allow or a group. It never changes once made.
type Robots struct {
	*version            // as published and enforced
	own      *version   // as the site wrote it, before opt_out
	earlier  []replaced // oldest first
	// missingSince is when the site stopped serving these rules, while that has not lasted.
	missingSince time.Time
}

type version struct {
	File   *rules.File
	Names  *agent.Names
	body   []byte
	digest digest
}

type replaced struct {
	*version
	at time.Time
}

// These stand in for a copy: notYet until the site or the store has answered, and noRules if neither had one to give.
var notYet, noRules = NewRobots(nil), NewRobots(nil)

func (r *Robots) isCopy() bool { return r != notYet && r != noRules }

// versions lets the hosts of a wildcard site share one compiled file.
var versions = lru.New[[sha256.Size]byte, weak.Pointer[version]](1024)

func versionOf(body []byte) *version {
	body = body[:min(len(body), maxRobots)]
	sum := sha256.Sum256(body)
	known, _ := versions.Get(sum)
	if v := known.Value(); v != nil {
		return v
	}
	file := rules.Parse(body)
	v := &version{File: file, Names: agent.NewNames(file.Agents()), body: bytes.Clone(body)}
	if file.Group("*") != nil || len(file.Agents()) > 0 {
		v.digest = digestOf(body)
	}
	// Of two that were compiled at once, both callers must get the same.
	versions.Update(sum, func(known *weak.Pointer[version]) {
		v = cmp.Or(known.Value(), v)
		*known = weak.Make(v)
	})
	return v
}

// digest is equal for files that differ only in lines that bind nobody, which are
// often stamped with the time or the host. It is zero for a file with no rules.
type digest [sha256.Size]byte

func digestOf(body []byte) digest {
	var binding []byte
	for line := range bytes.FieldsFuncSeq(body, func(r rune) bool { return r == '\r' || r == '\n' }) {
		line, _, _ = bytes.Cut(line, []byte("#"))
		line = bytes.TrimSpace(line)
		key, _, _ := bytes.Cut(line, []byte(":"))
		if len(line) > 0 && !slices.Contains([]string{"sitemap", "host", "license"}, string(bytes.ToLower(bytes.TrimSpace(key)))) {
			binding = append(append(binding, line...), '\n')
		}
	}
	return sha256.Sum256(binding)
}

func (v *version) binds() bool { return v.digest != digest{} }

// NewRobots returns a first copy. Its rules count as old, since nothing shows otherwise.
func NewRobots(body []byte) *Robots {
	v := versionOf(body)
	return &Robots{version: v, own: v}
}

// Next returns the copy in force once the file of next has replaced r's, which stays for the time of grace.
func (r *Robots) Next(next *Robots, now time.Time) *Robots {
	next = &Robots{version: next.version, own: next.own, earlier: r.earlier}
	if r.isCopy() {
		next.remember(r.version, now)
	}
	return next
}

// remember puts old among the versions that crawlers may obey for a day from now. r is not yet in force.
func (r *Robots) remember(old *version, now time.Time) {
	r.earlier = slices.DeleteFunc(append(slices.Clone(r.earlier), replaced{old, now}), func(v replaced) bool {
		return now.Sub(v.at) >= Grace || v.digest == r.digest || v.digest == old.digest && v.at.Before(now)
	})
	if len(r.earlier) > maxEarlier {
		r.earlier = mergeClosest(r.earlier)
	}
}

func (r *Robots) equal(other *Robots) bool {
	return r.isCopy() == other.isCopy() && r.version == other.version && r.own == other.own &&
		slices.Equal(r.earlier, other.earlier) && r.missingSince.Equal(other.missingSince)
}

// held lists the versions that r keeps in memory.
func (r *Robots) held() []*version {
	all := []*version{r.version, r.own}
	for _, old := range r.earlier {
		all = append(all, old.version)
	}
	return all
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

// Cached returns the earlier versions that a crawler may still be obeying.
func (r *Robots) Cached(now time.Time) (files []*rules.File) {
	for _, old := range r.earlier {
		if now.Sub(old.at) < Grace {
			files = append(files, old.File)
		}
	}
	return files
}
