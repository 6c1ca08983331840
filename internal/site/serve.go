package site

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Read is a client's GET or HEAD of robots.txt.
type Read struct {
	Demand
	Request *http.Request
	// Source is nil if this client may set off no fetch. It is wanted even if the site is not due, as a read can make it so.
	Source Source
	// Next lets the site answer. With an error comes the status that the client would get for it.
	Next func(http.ResponseWriter, *http.Request) (status int, err error)
}

// Serve answers a request for robots.txt with the site's answer, or with what opt_out makes of it. That answer binds nobody.
func (c *Cache) Serve(w http.ResponseWriter, s *Site, read Read) error {
	if read.Request.UserAgent() != FetchAgent { // ours, come back through a proxy
		c.noteRead(s)
	}
	if c.opts.Amend == nil {
		c.Want(s, read.Demand, read.Source)
		_, err := read.Next(w, read.Request)
		return err
	}
	ctx, held := read.Request.Context(), newHeldResponse(w)
	status, err := read.Next(held, whole(read.Request))
	if answer := held.answer(status); !held.released && ctx.Err() == nil {
		if published := c.toPublish(ctx, s, answer, read); published != nil {
			publish(w, read.Request, published.body, answer.outcome == served)
			return nil
		}
	}
	held.release()
	return err
}

// whole returns r as a request for all of the file, uncompressed.
func whole(r *http.Request) *http.Request {
	r = r.Clone(r.Context())
	r.Method = http.MethodGet
	for _, name := range []string{"Range", "If-Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since"} {
		r.Header.Del(name)
	}
	r.Header.Set("Accept-Encoding", "identity")
	return r
}

// toPublish returns the file to send in place of the site's answer, or nil to send that.
func (c *Cache) toPublish(ctx context.Context, s *Site, a Answer, read Read) *version {
	if a.outcome == failed {
		return nil
	}
	// The rules may lie behind a redirect or in robots_file, or be missing only for a moment.
	held := c.Need(ctx, s, read.Demand, read.Source).robots.Load()
	binds := held != nil && held.own.binds()
	switch {
	case binds && a.outcome == refused, a.outcome == moved && (held == nil || !held.binds()):
		return nil
	case a.outcome == moved, binds && (held.own == a.version || a.outcome != served || c.opts.File != ""):
		return held.version
	}
	body, err := c.opts.Amend(a.body)
	if err != nil {
		return nil
	}
	return versionOf(body)
}

func publish(w http.ResponseWriter, r *http.Request, body []byte, keepCaching bool) {
	stale := []string{"Content-Encoding", "Content-Length", "Content-Disposition", "Content-Digest", "Last-Modified", "Location", "Www-Authenticate"}
	if !keepCaching {
		stale = append(stale, "Cache-Control", "Expires")
	}
	for _, name := range stale {
		w.Header().Del(name)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Etag", fmt.Sprintf(`"%x"`, xxhash.Sum64(body)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body))
}
