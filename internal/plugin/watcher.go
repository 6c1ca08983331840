package plugin

import (
	"io"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// watcher tells a visit when the site's response begins, and how long it is.
type watcher struct {
	caddyhttp.ResponseWriterWrapper
	visit *visit.Visit
	sent  time.Time
}

func (w *watcher) WriteHeader(status int) {
	w.visit.FirstByte(status, w.Header(), w.sent)
	w.ResponseWriter.WriteHeader(status)
}

func (w *watcher) Write(p []byte) (int, error) {
	w.visit.FirstByte(http.StatusOK, w.Header(), w.sent)
	n, err := w.ResponseWriter.Write(p)
	w.visit.Bytes += int64(n)
	return n, err
}

// ReadFrom keeps sendfile within a file server's reach.
func (w *watcher) ReadFrom(r io.Reader) (int64, error) {
	w.visit.FirstByte(http.StatusOK, w.Header(), w.sent)
	n, err := w.ResponseWriterWrapper.ReadFrom(r)
	w.visit.Bytes += n
	return n, err
}
