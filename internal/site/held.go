package site

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
)

// heldResponse keeps the site's robots.txt from a client until opt_out has added to it, or it proves too long for that.
type heldResponse struct {
	capture
	client   http.ResponseWriter
	released bool
}

func newHeldResponse(w http.ResponseWriter) *heldResponse {
	return &heldResponse{client: w, capture: capture{header: w.Header()}}
}

func (h *heldResponse) Write(p []byte) (int, error) {
	h.WriteHeader(http.StatusOK)
	if !h.released && h.body.Len()+len(p) < maxRobots {
		return h.body.Write(p)
	}
	h.release()
	return h.client.Write(p)
}

// release sends what was held back, and lets the rest through.
func (h *heldResponse) release() {
	if !h.released && h.status != 0 {
		h.client.WriteHeader(h.status)
		_, _ = h.client.Write(h.body.Bytes()) // the client has gone
	}
	h.released = true
}

// answer returns what the site sent. status is that of its error, if it ended in one.
func (h *heldResponse) answer(status int) Answer {
	length, err := strconv.Atoi(h.header.Get("Content-Length"))
	if status != 0 && h.status != 0 || status == 0 && err == nil && length != h.body.Len() {
		return Failed(io.ErrUnexpectedEOF)
	}
	got := h.capture
	got.status = cmp.Or(status, got.status)
	return got.answer()
}
