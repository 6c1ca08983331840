package verify

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const (
	firstRetry, lastRetry = time.Minute, time.Hour
	fileRefresh           = 5 * time.Second
	// freshness is the greatest age at which a copy rules anything out. Operators add addresses.
	freshness = 24 * time.Hour
)

// format describes one kind of document.
type format[T any] struct {
	noun      string // in logs
	folder    string // in storage
	without   string // the effect of going without it, if that is worth a warning
	accept    string // the Accept header, if any
	maxSize   int64
	redirects int

	refresh time.Duration // the age at which a copy in use is renewed
	missAge time.Duration // the same, for a copy that lacks what a search seeks

	parse  func(body []byte, filter string) (*T, error)
	encode func(*T) []byte // parse reads its text back without a filter
}

// source is a document at a URL or in a file. It is read on first use, and renewed for
// as long as it is used. No timer runs: a document that nobody needs costs nothing.
type source[T any] struct {
	List
	format[T]
	v     *Verifier
	file  bool
	users int // guarded by v.mu

	mu      sync.Mutex // guards attempt, and orders the writes to state
	attempt *job       // the latest
	state   atomic.Pointer[sourceState[T]]
}

// sourceState is immutable once it is published.
type sourceState[T any] struct {
	value   *T // the last good copy, or nil
	fetched time.Time
	validators

	reading *job      // the attempt under way
	due     time.Time // of the next attempt; zero before the first
	backOff time.Duration
	err     error // why the last attempt failed
}

// age is in whole seconds of the wall clock, which is cheaper than Time.Sub, and
// goes on while the machine sleeps.
func (s *sourceState[T]) age(now time.Time) time.Duration {
	if s.value == nil {
		return math.MaxInt64
	}
	return time.Duration(now.Unix()-s.fetched.Unix()) * time.Second
}

// sourceKey is what makes two sources one.
type sourceKey struct {
	folder string
	List
}

// sourceAt returns the source of a format at a place, which all its users share.
func sourceAt[T any](v *Verifier, f format[T], at List) *source[T] {
	v.mu.Lock()
	defer v.mu.Unlock()
	s, shared := v.sources[sourceKey{f.folder, at}].(*source[T])
	if !shared {
		s = &source[T]{List: at, format: f, v: v, file: at.Custom && isFile(at.URL)}
		s.state.Store(new(sourceState[T]))
		v.sources[sourceKey{f.folder, at}] = s
		if s.file {
			s.refresh = fileRefresh
		} else if v.opts.Offline && f.without != "" {
			v.opts.Logger.Warn("the "+f.noun+" is not downloaded, because the network is not to be used; "+f.without, "url", s.label())
		}
	}
	s.users++
	return s
}

func isFile(location string) bool { return !strings.Contains(location, "://") }

// search judges by the last good copy, of any age if it has what is sought, and starts an attempt that is due.
//
// What the copy lacks may be new, so a miss returns a download to wait for, but at most one
// for each missAge, however many misses clients cause. Nobody waits for a retry.
func (s *source[T]) search(now time.Time, has func(*T) bool) (verdict, *job) {
	state := s.state.Load()
	found := state.value != nil && has(state.value)
	var download *job
	if !found && state.err == nil && state.age(now) >= s.missAge {
		download = s.renew(state, now).awaitable()
	} else if !now.Before(state.due) {
		s.renew(state, now)
	}
	switch {
	case found:
		return passed, nil
	case state.age(now) < freshness:
		return denied, download
	}
	return failed, download
}

// pollAll starts the attempts that are due, and returns one that is to bring a first copy.
func pollAll[T any](sources []*source[T], now time.Time) (first *job) {
	for _, s := range sources {
		if state := s.state.Load(); !now.Before(state.due) {
			if attempt := s.renew(state, now); state.value == nil && state.err == nil {
				first = cmp.Or(first, attempt.awaitable())
			}
		}
	}
	return first
}

// renew returns the attempt that replaces the state seen, and starts it unless another caller has.
func (s *source[T]) renew(seen *sourceState[T], now time.Time) *job {
	if seen.reading != nil || s.v.opts.Offline && !s.file {
		return seen.reading
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if next := *seen; s.state.Load() == seen {
		s.attempt = s.v.jobs.start(func(ctx context.Context) { s.load(ctx, *seen, now) })
		next.reading = s.attempt
		s.state.Store(&next)
	}
	return s.attempt
}

func (s *source[T]) load(ctx context.Context, state sourceState[T], asked time.Time) {
	log, stored := s.v.opts.Logger, s.v.opts.Storage != nil && !s.file
	if stored && state.due.IsZero() {
		err := s.restore(ctx, s.v.endOf(asked))
		if err == nil {
			return
		}
		if !errors.Is(err, fs.ErrNotExist) && ctx.Err() == nil {
			log.Info("ignoring the stored "+s.noun, "key", s.storageKey(), "error", err)
		}
	}
	err := s.read(ctx, state, asked)
	if err == nil {
		if state.err != nil {
			log.Info("the "+s.noun+" can be had again", "url", s.label())
		}
		if stored {
			s.save(ctx)
		}
		return
	}
	if state.err == nil && ctx.Err() == nil {
		verb := "download"
		if s.file {
			verb = "read"
		}
		log.Warn("could not "+verb+" the "+s.noun+"; the last good copy, if any, stays in use",
			"url", s.label(), "error", text.Printable(err.Error()), "have_copy", state.value != nil)
	}
	state.err, state.backOff = err, min(max(2*state.backOff, firstRetry), lastRetry, s.refresh)
	state.due = s.v.endOf(asked).Add(jitter(state.backOff))
	s.publish(state)
}

// read replaces the copy that is held, unless it fails.
func (s *source[T]) read(ctx context.Context, held sourceState[T], asked time.Time) error {
	body, current, err := s.fetch(ctx, held.validators)
	if err == nil {
		held.value, err = s.parse(body, s.Filter)
	}
	if err != nil && !errors.Is(err, errUnchanged) {
		return err
	}
	s.keep(held.value, current, s.v.endOf(asked))
	return nil
}

// keep publishes a good copy. If it is old, the next search finds it due.
func (s *source[T]) keep(value *T, v validators, fetched time.Time) {
	s.publish(sourceState[T]{value: value, validators: v, fetched: fetched, due: fetched.Add(jitter(s.refresh))})
}

func (s *source[T]) publish(state sourceState[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Store(&state)
}

// label names the document without the secrets that an owner's URL may hold.
func (s *source[T]) label() string {
	if s.file || !s.Custom {
		return s.URL
	}
	u, err := url.Parse(s.URL)
	if err != nil {
		return "(invalid URL)"
	}
	return u.Scheme + "://" + u.Host + text.ShownURL(u.RequestURI())
}

// jitter shortens d by up to a quarter, so that servers which started together
// do not ask together.
func jitter(d time.Duration) time.Duration { return d - rand.N(d/4) }
