package site

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Read is a client's GET or HEAD of robots.txt.
type Read struct {
	Demand
	Request *http.Request
	Source  func() Source // as for [Cache.Want]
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
	// The site's answer is held back until opt_out has added to it, or it proves too long for that.
	held := &capture{header: w.Header()}
	release := sync.OnceFunc(func() {
		if held.status != 0 {
			w.WriteHeader(held.status)
			_, _ = w.Write(held.body) // the client has gone
		}
	})
	held.overflow = func(rest []byte) (int, error) {
		release()
		return w.Write(rest)
	}
	errStatus, err := read.Next(held, whole(read.Request))
	if held.isWhole(errStatus) && read.Request.Context().Err() == nil {
		answer := held.answer(cmp.Or(errStatus, held.status))
		if published := c.toPublish(s, answer, read); published != nil {
			publish(w, read.Request, published.body, answer.outcome == served)
			return nil
		}
	}
	release()
	return err
}

// isWhole reports whether c holds all of an answer. errStatus is that of the handler's error, if it ended in one.
func (c *capture) isWhole(errStatus int) bool {
	if errStatus != 0 {
		return c.status == 0
	}
	length, err := strconv.Atoi(c.header.Get("Content-Length"))
	return len(c.body) < maxRobots && (err != nil || length == len(c.body))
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
func (c *Cache) toPublish(s *Site, a Answer, read Read) *version {
	if a.outcome == failed {
		return nil
	}
	// The rules may lie behind a redirect or in robots_file, or be missing only for a moment.
	held := c.Need(read.Request.Context(), s, read.Demand, read.Source).Robots()
	binds := held.own.binds()
	switch {
	case binds && a.outcome == refused, a.outcome == moved && !held.binds():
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
