package redisstore

import (
	"context"
	"slices"
)

const (
	banPage    = 1000
	rankedPage = 4000
	// maxSetSize is more than any set holds, and ends the reading of one that is full of junk.
	maxSetSize = 1_000_000
)

// load is how far the sets have been read. The log is followed meanwhile, so
// what changes on a page that has been read is not missed.
type load struct {
	sets  []string // that are left
	taken int      // members read from the first
	last  string   // the last of them, if they are bans
}

// loadMore reads about a page's worth, so that each Exchange is short however much is stored.
func (s *Store) loadMore(ctx context.Context, d *decoder) error {
	l := &s.load
	for total := 0; total < banPage && len(l.sets) > 0; {
		read := s.loadRanked
		if kind(l.sets[0][0]) == banKind {
			read = s.loadBans
		}
		n, err := read(ctx, d)
		if err != nil {
			return err
		}
		total, l.taken = total+n, l.taken+n
		if n == 0 || l.taken > maxSetSize {
			*l = load{sets: l.sets[1:]}
		}
	}
	return nil
}

// loadBans pages by member, which unlike a SCAN cursor or a rank means the same after a failover or a deletion.
func (s *Store) loadBans(ctx context.Context, d *decoder) (int, error) {
	page, err := s.run(ctx, pageScript, s.load.sets[:1], maxRecord, "("+s.load.last, "+", "BYLEX", "LIMIT", 0, banPage)
	// Junk that the script has cut short comes again, and may be all that is left.
	if len(page) == 0 || page[len(page)-1] == s.load.last {
		return 0, err
	}
	for _, ban := range page {
		d.record(banKind, ban)
	}
	s.load.last = page[len(page)-1]
	return len(page), nil
}

// loadRanked pages from the highest score down. Members come in at the top and
// leave at the bottom, so one may be read twice, but is not skipped.
func (s *Store) loadRanked(ctx context.Context, d *decoder) (int, error) {
	first, k := s.load.taken, kind(s.load.sets[0][0])
	page, err := s.run(ctx, pageScript, s.load.sets[:1], maxRecord, first, first+rankedPage-1, "REV", "WITHSCORES")
	for pair := range slices.Chunk(page[:len(page)/2*2], 2) {
		member, score := pair[0], pair[1]
		if k == markKind {
			member += score
		}
		d.record(k, member)
	}
	return len(page) / 2, err
}
