package tally

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
)

const (
	maxEpisodes = 200
	// silence ends an episode of which nothing more is heard, as after a crash. It is well over the time between saves.
	silence = 3 * time.Minute
)

type episodeLog struct {
	mu      sync.Mutex
	all     []loggedEpisode // the one heard of last comes last
	unsaved atomic.Bool
}

type loggedEpisode struct {
	episode.Episode
	Heard time.Time `json:"heard"`
}

// asOf closes an episode that has fallen silent.
func (e loggedEpisode) asOf(now time.Time) episode.Episode {
	if e.End.IsZero() && now.Sub(e.Heard) > silence {
		e.End = e.Heard
	}
	return e.Episode
}

func alike(a, b episode.Episode) bool {
	return a.Kind == b.Kind && a.Site == b.Site && a.Lane == b.Lane
}

// NoteEpisode keeps the latest state of a swarm or an overload.
func (t *Tally) NoteEpisode(e episode.Episode, now time.Time) {
	e.Site = keptSite(e.Site)
	log := &t.episodes
	log.mu.Lock()
	defer log.mu.Unlock()
	log.all = slices.DeleteFunc(log.all, func(old loggedEpisode) bool { return alike(old.Episode, e) && old.Start.Equal(e.Start) })
	log.all = append(log.all[max(0, len(log.all)+1-maxEpisodes):], loggedEpisode{e, now})
	log.unsaved.Store(true)
}

func (log *episodeLog) list() []loggedEpisode {
	log.mu.Lock()
	defer log.mu.Unlock()
	return slices.Clone(log.all)
}

// Episodes returns this process's own.
func (t *Tally) Episodes(now time.Time) (episodes []episode.Episode) {
	for _, e := range t.episodes.list() {
		episodes = append(episodes, e.asOf(now))
	}
	return episodes
}

// finishEpisodes keeps those of the sum's site and period, and makes one of what several servers saw.
func (s *Sum) finishEpisodes() {
	all, kept := s.Episodes, []episode.Episode(nil)
	slices.SortFunc(all, func(a, b episode.Episode) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Lane, b.Lane)) })
	for _, e := range all {
		early := len(s.periods) > 0 && !e.End.IsZero() && e.End.Unix() < s.periods[0].start
		if early || !covers(s.query.Site, e.Site) || !s.query.Until.IsZero() && e.Start.After(s.query.Until) {
			continue
		}
		i := slices.IndexFunc(kept, func(k episode.Episode) bool { return alike(k, e) && (k.End.IsZero() || k.End.After(e.Start)) })
		if i < 0 {
			kept = append(kept, e)
			continue
		}
		k := &kept[i]
		k.Addresses, k.Stopped, k.Asked, k.Passed = k.Addresses+e.Addresses, k.Stopped+e.Stopped, k.Asked+e.Asked, k.Passed+e.Passed
		if !k.End.IsZero() && (e.End.IsZero() || e.End.After(k.End)) {
			k.End = e.End
		}
		k.Observed = k.Observed && e.Observed
	}
	slices.Reverse(kept)
	s.Episodes = kept
}
