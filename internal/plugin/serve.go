package plugin

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// spareVisits holds visits that nothing refers to any more, so that a reader's request allocates none.
var spareVisits = sync.Pool{New: func() any { return new(visit.Visit) }}

// ServeHTTP judges the request, and refuses it or passes it on.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	in := inboundOf(r)
	if own := in.ownFetch(); own != nil {
		return own.pass(w, r, next)
	}
	if in.judgedBeforeError() {
		return next.ServeHTTP(w, r)
	}
	h.app.started.Do(h.app.start)

	v := spareVisits.Get().(*visit.Visit)
	h.app.describe(&in, v)
	h.findSite(&in, v)
	h.app.directory.Claim(v, h.policy)
	if v.Kind != agent.Person && h.awaitOverdueRobots(&in, v) {
		h.app.directory.Claim(v, h.policy)
	}
	h.app.prove(&in, v, h.policy)
	if v.Kind == agent.Person {
		v.Pass = h.app.passOf(v)
	}
	var err error
	if v.Owner, err = h.OwnerWord(r, v); err != nil {
		return err
	}
	h.gate.Decide(r.Context(), v)
	kept := in.publish(v)
	h.announce(v)

	defer h.finish(w, v, kept)
	switch {
	case v.Outcome == reason.Refused:
		return h.refuse(w, v)
	case v.PressesContinue():
		return h.answerContinue(w, v)
	case v.Kind == agent.Person && !v.Owes.Budget:
		return next.ServeHTTP(w, r)
	}
	return watch(w, r, next, v)
}

// watch notes the status and size of a bot's response. A person's is not wrapped, to cost less.
func watch(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, v *visit.Visit) error {
	recorder := caddyhttp.NewResponseRecorder(w, nil, nil)
	err := next.ServeHTTP(recorder, r)
	v.Status, v.Bytes = recorder.Status(), int64(recorder.Size())
	if err != nil {
		v.Status = http.StatusInternalServerError
		if known, ok := errors.AsType[caddyhttp.HandlerError](err); ok {
			v.Status = known.StatusCode
		}
	}
	return err
}

func (h *Handler) announce(v *visit.Visit) {
	h.app.process.metrics.count(v)
	if v.Outcome == reason.Served {
		return
	}
	h.app.logVisit(v)
	if v.NewBan != nil {
		h.app.announceBan(v.NewBan)
	}
	if v.BanShed {
		h.app.log.capped.Warn("an address earned a ban, and there is no room for more; its requests are still judged one by one")
	}
	if v.SwarmBegan {
		h.app.announceSwarm(v.Site.Name, true)
	}
}

// finish is deferred, so that a client cannot escape the count by cutting a response short.
func (h *Handler) finish(w http.ResponseWriter, v *visit.Visit, kept bool) {
	if values := w.Header()["Content-Type"]; len(values) > 0 {
		v.ContentType = values[0]
	}
	h.gate.Served(v)
	h.app.process.tally.Record(v)
	if !kept {
		*v = visit.Visit{}
		spareVisits.Put(v)
	}
}

const (
	// A bot that reads robots.txt makes the gate read it too, so that it is never
	// held to a copy much older than its own.
	rereadAfter = 5 * time.Second
	// overdueWait is how long a bot waits for the refresh of a site that had been idle.
	overdueWait = 250 * time.Millisecond
)

func (h *Handler) findSite(in *inbound, v *visit.Visit) {
	s := h.sites.Get(site.Canonical(in.request.Host), v.Time)
	v.Site = s
	reading := v.Target == "/robots.txt"
	if reading && v.UserAgent == fetchAgent {
		// Our own fetch, come back through a proxy: it must not set off another.
		return
	}
	if h.sites.Due(s, v.Time) || reading && s.Age(v.Time) > rereadAfter {
		in.overdue = s.Age(v.Time) > 2*h.RobotsRefresh.Or(time.Minute)
		h.sites.Refresh(s, v.Time, h.robotsSource(in, s.Name, v.HTTPS))
	}
	if !s.Settled() {
		if url := visit.ParseURL(v.Target); !url.Open() {
			s.Await(in.request.Context(), site.FirstWait)
		}
	}
}

// awaitOverdueRobots keeps the first bot after a quiet night from being judged by yesterday's file.
func (h *Handler) awaitOverdueRobots(in *inbound, v *visit.Visit) (changed bool) {
	if !in.overdue {
		return false
	}
	before := v.Site.Robots()
	v.Site.Await(in.request.Context(), overdueWait)
	return v.Site.Robots() != before
}
