package verify

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/verify/internal/botauth"
)

var directoryFormat = format[botauth.Directory]{
	noun:    "key directory",
	folder:  "keys",
	accept:  "application/http-message-signatures-directory+json, application/jwk-set+json, application/json;q=0.9, */*;q=0.1",
	maxSize: 64 << 10,
	refresh: time.Hour,
	missAge: 5 * time.Minute,
	parse:   func(body []byte, _ string) (*botauth.Directory, error) { return botauth.ParseDirectory(body) },
	encode:  (*botauth.Directory).Bytes,
}

// signer is one key directory, and the crawlers that sign with its keys.
type signer struct {
	keys     *source[botauth.Directory]
	crawlers []*Crawler
}

func (v *Verifier) addSigner(agent string, c *Crawler, custom bool) {
	url, ok := botauth.DirectoryURL(agent)
	if !ok {
		v.opts.Logger.Warn("ignoring a signature agent that is not an HTTP or HTTPS URL without credentials", "crawler", c.methods.Name)
		return
	}
	s := v.signers[url]
	if s == nil {
		s = &signer{keys: sourceAt(v, directoryFormat, List{URL: url})}
		v.signers[url] = s
	}
	s.keys.Custom = s.keys.Custom || custom
	s.crawlers = append(s.crawlers, c)
}

// Signer returns the crawler whose valid Web Bot Auth signature r carries, or
// nil. A bad signature proves nothing either way, and one that names a signer
// who is not registered causes no download.
//
// The Method, URL, Host and Header of r must be as the client sent them, and
// URL.Scheme must be set. Of several crawlers that share a signer, the result is
// claimed if it is among them, and otherwise the one that was registered first.
// claimed may be nil.
func (v *Verifier) Signer(ctx context.Context, r *http.Request, claimed *Crawler, now time.Time) *Crawler {
	var found *Crawler
	signatures := botauth.Parse(r.Header)
	v.jobs.await(ctx, func() (next *job) {
		found = nil
		for _, signature := range signatures {
			url, _ := botauth.DirectoryURL(signature.Agent)
			s := v.signers[url]
			if s == nil || !signature.Current(now) {
				continue
			}
			var key botauth.Key
			has, download := s.keys.search(now, func(d *botauth.Directory) (ok bool) {
				key, ok = d.Find(signature.KeyID, now)
				return ok
			})
			if next = cmp.Or(next, download); has != passed || !signature.Verify(r, key) {
				continue
			}
			if slices.Contains(s.crawlers, claimed) {
				found = claimed
				return nil
			}
			found = cmp.Or(found, s.crawlers[0])
		}
		return next
	})
	if found != nil {
		found.watch(Verified, now)
	}
	return found
}
