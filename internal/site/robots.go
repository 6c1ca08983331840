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

var noRules = NewRobots(nil)

// versions lets the hosts of a wildcard site share one compiled file.
var versions = lru.New[[sha256.Size]byte, weak.Pointer[version]](1024)

func versionOf(body []byte) *version {
	body = body[:min(len(body), maxRobots)]
	sum := sha256.Sum256(body)
	if known, ok := versions.Get(sum); ok {
		if e := known.Value(); e != nil {
			return e
		}
	}
	file := rules.Parse(body)
	e := &version{File: file, Names: agent.NewNames(file.Agents()), body: bytes.Clone(body)}
	if file.Group("*") != nil || len(file.Agents()) > 0 {
		e.digest = digestOf(body)
	}
	// Of two that were compiled at once, both callers must get the same.
	versions.Update(sum, func(known *weak.Pointer[version]) {
		e = cmp.Or(known.Value(), e)
		*known = weak.Make(e)
	})
	return e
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

func (e *version) binds() bool { return e.digest != digest{} }

// NewRobots returns a first copy. Its rules count as old, since nothing shows otherwise.
func NewRobots(body []byte) *Robots {
	e := versionOf(body)
	return &Robots{version: e, own: e}
}

// Next returns the copy in force once the site serves body.
func (r *Robots) Next(body []byte, now time.Time) *Robots {
	e := versionOf(body)
	return r.next(e, e, now)
}

func (r *Robots) next(published, own *version, now time.Time) *Robots {
	next := &Robots{version: published, own: own, earlier: r.earlier}
	return next.withEarlier(r.version, now)
}

// withEarlier returns r with old among the versions that crawlers may obey for a day from now.
func (r *Robots) withEarlier(old *version, now time.Time) *Robots {
	earlier := slices.DeleteFunc(append(slices.Clone(r.earlier), replaced{old, now}), func(v replaced) bool {
		return now.Sub(v.at) >= Grace || v.digest == r.digest || v.digest == old.digest && v.at.Before(now)
	})
	if len(earlier) > maxEarlier {
		earlier = mergeClosest(earlier)
	}
	return &Robots{version: r.version, own: r.own, earlier: earlier}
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
