package verify

import (
	"context"
	"math"
	"math/rand/v2"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

const firstRetry, lastRetry = time.Minute, time.Hour

const fileRefresh = 5 * time.Second

// format describes one kind of downloaded document.
type format[T any] struct {
	noun      string // in logs
	folder    string // in storage
	accept    string // the Accept header, if any
	maxSize   int64
	redirects int
	local     bool // the URL is a file's path; such a copy is not stored

	refresh time.Duration // the age at which a copy in use is renewed
	missAge time.Duration // the same, for a copy that lacked what was sought

	parse func(body []byte, filter string) (*T, error)
	// encode returns text that parse reads back without a filter.
	encode func(*T) []byte
}

func (f *format[T]) verb() string {
	if f.local {
		return "read"
	}
	return "download"
}

// remote is a document that is downloaded on first use, and renewed for as long
// as it is used. No timer runs: a document that nobody needs costs nothing.
type remote[T any] struct {
	v           *Verifier
	format      *format[T]
	url, filter string
	custom      bool

	mu    sync.Mutex // orders the writes to state
	state atomic.Pointer[remoteState[T]]
}

// remoteState is immutable once it is published.
type remoteState[T any] struct {
	value      *T // the last good copy, or nil
	fetched    time.Time
	validators validators

	due     time.Time // of the next attempt; zero before the first
	attempt pending   // nil unless one is under way
	backOff time.Duration
	err     error // why the last attempt failed
}

// age is in whole seconds of the wall clock, which is cheaper than Time.Sub, and
// goes on while the machine sleeps.
func (s *remoteState[T]) age(now time.Time) time.Duration {
	if s.value == nil {
		return math.MaxInt64
	}
	return time.Duration(now.Unix()-s.fetched.Unix()) * time.Second
}

func newRemote[T any](v *Verifier, format *format[T], url, filter string, custom bool) *remote[T] {
	r := &remote[T]{v: v, format: format, url: url, filter: filter, custom: custom}
	r.state.Store(new(remoteState[T]))
	return r
}

// ownersRemote follows a URL or a file that the site's owner named. The effect is that of going without it.
func ownersRemote[T any](v *Verifier, f format[T], source, effect string) *remote[T] {
	r := newRemote(v, &f, source, "", true)
	if f.local = isFile(source); f.local {
		f.refresh = fileRefresh
	} else if v.opts.Offline {
		v.opts.Logger.Warn("the "+f.noun+" is not downloaded, because the network is not to be used; "+effect, "url", r.label())
	}
	return r
}

func isFile(source string) bool { return !strings.Contains(source, "://") }

// poll returns the current state, after starting a download if one is due.
func (r *remote[T]) poll(now time.Time) *remoteState[T] {
	state := r.state.Load()
	if now.Before(state.due) {
		return state
	}
	return r.renew(state, now)
}

// firstAttempt returns the attempt under way if none has ended yet.
func (s *remoteState[T]) firstAttempt() pending {
	if s.value != nil || s.err != nil {
		return nil
	}
	return s.attempt.live()
}

// pollAll polls the documents, and waits for those that are being read for the first time.
func pollAll[T any](ctx context.Context, budget budget, remotes []*remote[T], now time.Time) {
	for _, r := range remotes {
		r.poll(now)
	}
	for _, r := range remotes {
		budget.wait(ctx, r.state.Load().firstAttempt(), nil)
	}
}

// pollAfterMiss is poll with a lower tolerance for age: however many misses
// clients cause, they add at most one download for each missAge. It also returns
// the attempt under way, unless that only retries one that failed.
func (r *remote[T]) pollAfterMiss(now time.Time) (*remoteState[T], pending) {
	for {
		state := r.poll(now)
		if state.err != nil {
			return state, nil
		}
		if state.age(now) >= r.format.missAge {
			state = r.renew(state, now)
		}
		if state.attempt == nil {
			return state, nil
		}
		// An attempt that has just ended has left a newer state to judge by.
		if attempt := state.attempt.live(); attempt != nil || r.state.Load() == state {
			return state, attempt
		}
	}
}

func (r *remote[T]) renew(seen *remoteState[T], now time.Time) *remoteState[T] {
	if seen.attempt != nil || r.v.opts.Offline && !r.format.local {
		return seen
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if current := r.state.Load(); current != seen {
		return current
	}
	next := *seen
	next.attempt = r.v.jobs.start(func(ctx context.Context) { r.load(ctx, *seen, now) })
	r.state.Store(&next)
	return &next
}

func (r *remote[T]) load(ctx context.Context, state remoteState[T], asked time.Time) {
	if state.due.IsZero() && r.restore(ctx, &state, r.v.endOf(asked)) {
		// If the stored copy is old, the next poll finds it due.
		state.due = state.fetched.Add(jitter(r.format.refresh))
		r.publish(state)
		return
	}
	err := r.download(ctx, &state)
	now, log := r.v.endOf(asked), r.v.opts.Logger
	if err != nil {
		if state.err == nil && ctx.Err() == nil {
			log.Warn("could not "+r.format.verb()+" the "+r.format.noun+"; the last good copy, if any, stays in use",
				"url", r.label(), "error", text.Printable(err.Error()), "have_copy", state.value != nil)
		}
		state.err, state.backOff = err, min(max(2*state.backOff, firstRetry), lastRetry, r.format.refresh)
		state.due = now.Add(jitter(state.backOff))
		r.publish(state)
		return
	}
	if state.err != nil {
		log.Info("the "+r.format.noun+" can be had again", "url", r.label())
	}
	state.err, state.backOff = nil, 0
	state.fetched, state.due = now, now.Add(jitter(r.format.refresh))
	r.publish(state)
	r.save(ctx, state)
}

// download leaves state alone unless it gets a good copy.
func (r *remote[T]) download(ctx context.Context, state *remoteState[T]) error {
	reply, err := r.get(ctx, state.validators)
	if err != nil || reply.unchanged {
		return err
	}
	value, err := r.format.parse(reply.body, r.filter)
	if err != nil {
		return err
	}
	state.value, state.validators = value, reply.validators
	return nil
}

func (r *remote[T]) publish(state remoteState[T]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.state.Store(&state)
}

// label names the document without the secrets that an owner's URL may hold.
func (r *remote[T]) label() string {
	if r.format.local {
		return r.url
	}
	u, err := url.Parse(r.url)
	if err != nil {
		return "(invalid URL)"
	}
	if !r.custom {
		return r.url
	}
	return u.Scheme + "://" + u.Host + text.ShownURL(u.RequestURI())
}

// jitter shortens d by up to a quarter, so that servers which started together
// do not ask together.
func jitter(d time.Duration) time.Duration { return d - rand.N(d/4) }
