package verify

import (
	"cmp"
	"context"
	"slices"
	"time"
)

const probeTimeout = 5 * time.Second

// Health is what keeps a Verifier from checking claims. The zero value is nothing.
type Health struct {
	// Resolver says why the resolvers give no answer, even to a question that no client has a say in.
	Resolver error
	// Sources are the lists and key directories whose last reading failed, sorted.
	Sources []FailedSource
}

// FailedSource is a list or a key directory that could not be had.
type FailedSource struct {
	Source  string // a file's path, or a URL without its secrets
	Custom  bool   // the site's owner named it
	HasCopy bool   // an earlier copy is still in use
	Err     error
}

// Health tells what the Verifier has seen. With probe set, it first asks the resolvers one question.
func (v *Verifier) Health(ctx context.Context, probe bool) Health {
	if probe && !v.opts.Offline {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		v.control.ask(ctx, v.opts.Now())
	}
	h := Health{Resolver: v.control.failure()}

	v.mu.Lock()
	defer v.mu.Unlock()
	for _, source := range v.sources {
		source.report(&h)
	}
	slices.SortFunc(h.Sources, func(a, b FailedSource) int { return cmp.Compare(a.Source, b.Source) })
	h.Sources = slices.CompactFunc(h.Sources, func(a, b FailedSource) bool { return a.Source == b.Source })
	return h
}

// reporter is a source of any format.
type reporter interface{ report(*Health) }

func (s *source[T]) report(h *Health) {
	if state := s.state.Load(); state.err != nil {
		h.Sources = append(h.Sources, FailedSource{s.label(), s.Custom, state.value != nil, state.err})
	}
}
