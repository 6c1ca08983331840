package plugin

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/page"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

var spareBodies = sync.Pool{New: func() any { return new([]byte) }}

// An earlier header directive may have set these for the site's own pages. A CDN
// obeys them before Cache-Control, and would serve one bot's refusal to everyone.
var cachingHeaders = [...]string{"Cdn-Cache-Control", "Cloudflare-Cdn-Cache-Control", "Surrogate-Control", "Expires", "X-Accel-Expires"}

func forbidCaching(header http.Header) {
	// With no more than Caddy's own Server header, there is nothing to look for.
	if len(header) > 1 {
		for _, name := range cachingHeaders {
			delete(header, name)
		}
	}
}

func (h *Handler) refuse(w http.ResponseWriter, v *visit.Visit) error {
	refusal := page.Refusal{
		Site: v.Site.Name, Reason: v.Reason, Rule: v.Rule, ID: v.ID.String(), Contact: h.Contact, FeedURL: h.FeedURL,
	}
	v.Status = v.Reason.Status()
	header := w.Header()
	forbidCaching(header)
	// One array backs all the values, where Header.Set would allocate for each.
	values := [...]string{v.Reason.String(), refusal.ID, "no-store", "text/plain; charset=utf-8"}
	header["Gatekeeper-Reason"], header["Gatekeeper-Id"], header["Cache-Control"] = values[0:1:1], values[1:2:2], values[2:3:3]
	if v.Status != http.StatusForbidden {
		refusal.RetryAfter = v.RetryAfter
		header.Set("Retry-After", strconv.Itoa(page.Seconds(v.RetryAfter)))
	}
	if h.RefuseWith == WithError && !v.MayContinue {
		return caddyhttp.HandlerError{StatusCode: v.Status, ID: refusal.ID, Err: errors.New(v.Reason.Meaning())}
	}
	if ban := v.Ban; ban != nil {
		refusal.Banned, refusal.BanEnds = true, ban.Until
	} else if v.NewBan.Active(v.Time) {
		refusal.Banned, refusal.BanEnds = true, v.NewBan.Until
	}
	if v.MayContinue {
		refusal.Action, refusal.NoCookie = h.continueAction(v), h.lostPass(v)
	}

	body := spareBodies.Get().(*[]byte)
	defer spareBodies.Put(body)
	if v.MayContinue || strings.Contains(v.Get(visit.Accept), "text/html") {
		*body = refusal.AppendHTML((*body)[:0])
		markHTML(header)
	} else {
		*body = refusal.AppendText((*body)[:0])
		header["Content-Type"] = values[3:]
	}
	send(w, v, *body)
	return nil
}

func markHTML(header http.Header) {
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", page.Policy)
}

func send(w http.ResponseWriter, v *visit.Visit, body []byte) {
	w.WriteHeader(v.Status)
	// A client that has gone needs no error page.
	n, _ := w.Write(body)
	v.Bytes = int64(n)
}
