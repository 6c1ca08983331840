package tally

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
)

// A process keeps its episodes in the note tally/episodes/PROCESS: the magic, the version byte, and a JSON array.
const (
	episodeFolder = "tally/episodes/"
	maxEpisodes   = 200
	// silence ends an episode of which nothing more is heard, as after a crash. It is well over the time between saves.
	silence = 3 * time.Minute
)

type episodeLog struct {
	mu      sync.Mutex
	all     []loggedEpisode // the one heard of last comes last
	unsaved bool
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
	log.all, log.unsaved = append(log.all[max(0, len(log.all)+1-maxEpisodes):], loggedEpisode{e, now}), true
}

// Episodes returns this process's own.
func (t *Tally) Episodes(now time.Time) (episodes []episode.Episode) {
	t.episodes.mu.Lock()
	defer t.episodes.mu.Unlock()
	for _, e := range t.episodes.all {
		episodes = append(episodes, e.asOf(now))
	}
	return episodes
}

func (t *Tally) saveEpisodes(l *ledger.Ledger, now time.Time) {
	log := &t.episodes
	log.mu.Lock()
	defer log.mu.Unlock()
	if log.unsaved {
		list, _ := json.Marshal(log.all) // the values are plain
		note := ledger.Note{Name: episodeFolder + t.history.process, Value: append(header(), list...), Expires: t.history.days.expiry(now.Unix())}
		log.unsaved = !l.PutNote(note)
	}
}

func (g *gathering) addStoredEpisodes(ctx context.Context, l *ledger.Ledger) error {
	notes, err := l.Notes(ctx, episodeFolder, g.Now)
	for _, note := range notes {
		var stored []loggedEpisode
		switch version, list, err := cutHeader(note.Value); {
		case path.Base(note.Name) == g.tally.history.process:
		case version > currentVersion:
			g.sum.Foreign++
		case err != nil || json.Unmarshal(list, &stored) != nil:
			g.sum.Damaged++
		default:
			for _, e := range stored {
				g.sum.Episodes = append(g.sum.Episodes, e.asOf(g.Now))
			}
		}
	}
	return err
}

// finishEpisodes keeps those of the sum's site and period, and makes one of what several servers saw.
func (g *gathering) finishEpisodes() {
	all, kept := g.sum.Episodes, []episode.Episode(nil)
	slices.SortFunc(all, func(a, b episode.Episode) int { return cmp.Or(a.Start.Compare(b.Start), cmp.Compare(a.Lane, b.Lane)) })
	for _, e := range all {
		early := len(g.periods) > 0 && !e.End.IsZero() && e.End.Unix() < g.periods[0].start
		if early || !covers(g.Site, e.Site) || !g.Until.IsZero() && e.Start.After(g.Until) {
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
	g.sum.Episodes = kept
}
