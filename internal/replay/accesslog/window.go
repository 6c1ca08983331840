package accesslog

import (
	"slices"
	"sort"
	"time"
)

const (
	// An entry is held until one of these has gone by since it was read.
	windowSpan    = time.Hour
	windowEntries = 1 << 14
	windowBytes   = 16 << 20

	// jumpRun entries in a row that are too late to be put in order mean that the
	// log has started over. Fewer are long requests, which servers log as they end.
	jumpRun = 8
)

// window puts the entries in order, and keeps the order of those with the same time.
type window struct {
	release func(*Entry)

	sorted []*Entry
	late   []*Entry // the last to be read, while it is open whether they are a jump
	bytes  int

	newest, released time.Time
}

func (w *window) add(e *Entry) {
	w.bytes += e.lineSize
	w.late = append(w.late, e)
	if e.Time.Before(w.released) || w.newest.Sub(e.Time) > windowSpan {
		if len(w.late) < jumpRun {
			return
		}
		w.releaseWhile(func() bool { return true })
		w.newest, w.released = time.Time{}, time.Time{}
	}
	w.sortLate()
	w.releaseWhile(func() bool {
		return len(w.sorted) >= windowEntries || w.bytes > windowBytes || w.newest.Sub(w.sorted[0].Time) > windowSpan
	})
}

func (w *window) flush() {
	w.sortLate()
	w.releaseWhile(func() bool { return true })
}

func (w *window) sortLate() {
	for _, e := range w.late {
		at := len(w.sorted)
		if e.Time.Before(w.newest) {
			at = sort.Search(at, func(i int) bool { return w.sorted[i].Time.After(e.Time) })
		} else {
			w.newest = e.Time
		}
		w.sorted = slices.Insert(w.sorted, at, e)
	}
	w.late = w.late[:0]
}

func (w *window) releaseWhile(due func() bool) {
	for len(w.sorted) > 0 && due() {
		e := w.sorted[0]
		w.sorted[0], w.sorted = nil, w.sorted[1:]
		w.bytes -= e.lineSize
		if e.Time.After(w.released) {
			w.released = e.Time
		}
		w.release(e)
	}
}
