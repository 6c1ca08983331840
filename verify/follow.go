package verify

import (
	"context"
	"strings"
	"time"
)

// Follow keeps a list of bots up to date as address lists are: a URL daily, a file when it changes.
// load gets each new copy. If it returns an error, the last good one stays, in Options.Storage too.
// Call Follow before the Verifier's first use; nothing is read before [Verifier.Refresh].
func (v *Verifier) Follow(source string, load func(body []byte) error) {
	f := &format[[]byte]{
		noun: "catalogue", folder: "catalogues", maxSize: 2 << 20, redirects: 5, refresh: 24 * time.Hour,
		parse:  func(body []byte, _ string) (*[]byte, error) { return &body, load(body) },
		encode: func(body *[]byte) []byte { return *body },
	}
	r := newRemote(v, f, source, "", true)
	if f.local = !strings.Contains(source, "://"); f.local {
		f.refresh = networksFileFormat.refresh
	} else if v.opts.Offline {
		v.opts.Logger.Warn("a catalogue is not downloaded, because the network is not to be used; it adds no bots", "url", r.label())
	}
	v.followed = append(v.followed, r)
}

// Refresh reads again each source of [Verifier.Follow] that is due. It waits only for
// the first reading, until ctx ends or that has taken Options.Timeout.
func (v *Verifier) Refresh(ctx context.Context, now time.Time) {
	var first []pending
	for _, r := range v.followed {
		first = append(first, r.poll(now).firstAttempt())
	}
	budget := budget{jobs: v.jobs}
	for _, attempt := range first {
		budget.wait(ctx, attempt, nil)
	}
}
