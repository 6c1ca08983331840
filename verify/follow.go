package verify

import (
	"context"
	"time"
)

// Follow keeps a list of bots up to date as address lists are: a URL daily, a file when it changes.
// load gets each new copy. If it returns an error, the last good one stays, in Options.Storage too.
// Call Follow before the Verifier's first use; nothing is read before [Verifier.Refresh].
func (v *Verifier) Follow(source string, load func(body []byte) error) {
	f := format[[]byte]{
		noun: "catalogue", folder: "catalogues", without: "it adds no bots", maxSize: 2 << 20, redirects: 5, refresh: 24 * time.Hour,
		parse:  func(body []byte, _ string) (*[]byte, error) { return &body, load(body) },
		encode: func(body *[]byte) []byte { return *body },
	}
	v.followed = append(v.followed, sourceAt(v, f, List{URL: source, Custom: true}))
}

// Refresh reads again each source of [Verifier.Follow] that is due. It waits only for
// the first reading, until ctx ends or that has taken Options.Timeout.
func (v *Verifier) Refresh(ctx context.Context, now time.Time) {
	v.jobs.await(ctx, func() *job { return pollAll(v.followed, now) })
}
