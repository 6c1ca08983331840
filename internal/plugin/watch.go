package plugin

import (
	"errors"
	"io"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// watch notes the status and size of a bot's response. A person's is not wrapped, to cost less.
func watch(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, v *visit.Visit) error {
	watcher := &watcher{ResponseWriterWrapper: caddyhttp.ResponseWriterWrapper{ResponseWriter: w}}
	err := next.ServeHTTP(watcher, r)
	v.Status, v.Bytes = watcher.status, watcher.bytes
	if err != nil {
		v.Status = http.StatusInternalServerError
		if known, ok := errors.AsType[caddyhttp.HandlerError](err); ok {
			v.Status = known.StatusCode
		}
	}
	return err
}

// watcher costs less than Caddy's recorder, and leaves flushing and hijacking to the writer that it wraps.
type watcher struct {
	caddyhttp.ResponseWriterWrapper
	status int // zero stands for 200
	bytes  int64
}

func (w *watcher) WriteHeader(status int) {
	if w.status < http.StatusOK && w.bytes == 0 {
		w.status = status
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *watcher) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	w.bytes += int64(n)
	return n, err
}

func (w *watcher) ReadFrom(r io.Reader) (int64, error) {
	n, err := w.ResponseWriterWrapper.ReadFrom(r)
	w.bytes += n
	return n, err
}
