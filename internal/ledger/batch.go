package ledger

import (
	"math"
	"slices"
)

// batchSize caps what one Exchange is given. Counts and charges are capped by the outbox.
type batchSize struct {
	records   int // bans, and refusals
	marks     int
	noteBytes int // a single note may be larger
}

// batchSizeOf keeps a shared store's calls short, since other servers wait behind
// them. A file is fastest with everything in one commit.
func batchSizeOf(store Store) batchSize {
	if store.Shared() {
		return batchSize{records: 500, marks: 4000, noteBytes: 1 << 20}
	}
	return batchSize{math.MaxInt, math.MaxInt, math.MaxInt}
}

// split returns all as one batch or more.
func (size batchSize) split(all *Changes) []*Changes {
	batches := []*Changes{{Counts: all.Counts, Charges: all.Charges}}
	batch := func(i int) *Changes {
		if i == len(batches) {
			batches = append(batches, new(Changes))
		}
		return batches[i]
	}
	spread(all.Bans, size.records, func(i int, part []*Ban) { batch(i).Bans = part })
	spread(all.Dropped, size.records, func(i int, part []*Ban) { batch(i).Dropped = part })
	spread(all.Refusals, size.records, func(i int, part []*Refusal) { batch(i).Refusals = part })
	spread(all.Marks, size.marks, func(i int, part []Mark) { batch(i).Marks = part })
	i, bytes := 0, 0
	for _, note := range all.Notes {
		if bytes > 0 && note.size() > size.noteBytes-bytes {
			i, bytes = i+1, 0
		}
		batch(i).Notes, bytes = append(batch(i).Notes, note), bytes+note.size()
	}
	return batches
}

func spread[T any](items []T, size int, put func(i int, part []T)) {
	for i, part := range slices.Collect(slices.Chunk(items, size)) {
		put(i, part)
	}
}
