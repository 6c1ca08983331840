package verify

import (
	"cmp"
	"context"
	"slices"
)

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
		v.dns.control.probe(ctx)
	}
	h := Health{Resolver: v.dns.control.failure()}

	v.registering.Lock()
	defer v.registering.Unlock()
	for _, list := range v.lists {
		list.report(&h)
	}
	for networks := range v.networks {
		for _, list := range networks.lists {
			list.report(&h)
		}
	}
	for _, source := range v.followed {
		source.report(&h)
	}
	for _, s := range v.signers {
		s.keys.report(&h)
	}
	slices.SortFunc(h.Sources, func(a, b FailedSource) int { return cmp.Compare(a.Source, b.Source) })
	h.Sources = slices.CompactFunc(h.Sources, func(a, b FailedSource) bool { return a.Source == b.Source })
	return h
}

func (r *remote[T]) report(h *Health) {
	if state := r.state.Load(); state.err != nil {
		h.Sources = append(h.Sources, FailedSource{r.label(), r.custom, state.value != nil, state.err})
	}
}
