package plugin

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/gate"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/site"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// exchange is one request through Caddy. It implements gate.Server.
type exchange struct {
	inbound
	handler *Handler
	writer  http.ResponseWriter
	next    caddyhttp.Handler
	visit   visit.Visit
	watcher watcher
}

var spareExchanges = sync.Pool{New: func() any { return new(exchange) }}

// ServeHTTP hands the request to the gate.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	in := inboundOf(r, h.server)
	if own := in.ownFetch(); own != nil {
		caddyhttp.SetVar(r.Context(), caddyhttp.LogSkipVar, true)
		if !own.MeetGate(w) {
			return nil
		}
		return next.ServeHTTP(w, r)
	}
	if in.judgedBeforeError() || in.included() {
		return next.ServeHTTP(w, r)
	}
	h.app.started.Do(h.app.start)

	x := spareExchanges.Get().(*exchange)
	x.inbound, x.handler, x.writer, x.next = in, h, w, next
	h.app.describe(&x.inbound, &x.visit)
	h.proxyWatch.Mark(&x.visit, h.app.directory, h.app.process.ledger)
	if in.judged {
		after := laterOf(r)
		after.gates++
		x.visit.GatesBefore = after.gates
	}
	defer x.finish()
	return h.gate.Handle(x, w, r, &x.visit)
}

func (x *exchange) finish() {
	if v := &x.visit; v.Outcome == reason.Refused && v.GatesBefore > 0 {
		laterOf(x.request).uncounted = true
	}
	if !x.visit.Superseded {
		x.handler.app.process.metrics.count(&x.visit)
	}
	*x = exchange{}
	spareExchanges.Put(x)
}

func (x *exchange) Robots(v *visit.Visit) site.Source {
	if x.server == nil {
		return func(context.Context, bool) site.Answer {
			return site.Failed(errors.New("the request came through no server"))
		}
	}
	return site.Ask(x.server, x.request, v.Site.Name, v.HTTPS, x.handler.RobotsFile)
}

func (x *exchange) Match(v *visit.Visit) (gate.Matched, error) {
	return x.handler.Match(x.request, v)
}

func (x *exchange) Decided(v *visit.Visit) {
	app := x.handler.app
	x.publish(v)
	x.handler.proxyWatch.see(app, &x.inbound, v)
	if v.Outcome == reason.Served {
		return
	}
	app.logVisit(v)
	if v.NewBan != nil {
		app.announceBan(v.NewBan)
	}
	if v.BanShed {
		app.log.capped.Warn("an address earned a ban, and there is no room for more; its requests are still judged one by one")
	}
}

func (x *exchange) Answering(v *visit.Visit) error {
	outlastDeferredHeaders(x.writer, v.MayContinue)
	if x.handler.RefuseWith == withError && v.Outcome == reason.Refused && !v.MayContinue {
		return caddyhttp.HandlerError{StatusCode: v.Status, ID: v.ID.String(), Err: errors.New(v.Reason.Meaning())}
	}
	return nil
}

func (x *exchange) Next(w http.ResponseWriter, r *http.Request, v *visit.Visit) error {
	x.watcher = watcher{ResponseWriterWrapper: caddyhttp.ResponseWriterWrapper{ResponseWriter: w}, visit: v, sent: time.Now()}
	err := x.next.ServeHTTP(&x.watcher, r)
	v.Took = time.Since(v.Time)
	if after, ok := x.vars[laterVar].(*later); ok {
		v.Superseded, v.Uncounted = after.gates > v.GatesBefore, after.uncounted
	}
	if err != nil {
		v.Status = http.StatusInternalServerError
		if known, ok := errors.AsType[caddyhttp.HandlerError](err); ok {
			v.Status = known.StatusCode
		}
	}
	return err
}
