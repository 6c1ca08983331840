package gate

import (
	"net/http"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

// answer serves, queues or refuses the request.
func (g *Gate) answer(x Exchange, r *request) error {
	w := x.Writer()
	if w != nil && r.Outcome != reason.Refused {
		g.queue(x, r)
	}
	if r.Outcome != reason.Served {
		g.chargeOffence(r)
	}
	x.Decided(r.Visit)
	switch {
	case w == nil:
		// In a log, only the redirect shows that a press was given a pass.
		r.PassIssued = r.PressesContinue() && r.Status == http.StatusSeeOther
		return nil
	case r.Outcome == reason.Refused:
		return g.refuse(x, r)
	case r.PressesContinue():
		return g.answerContinue(x, r)
	case r.url.Robots() && r.Reads() && g.Sites != nil:
		return g.serveRobots(x, w, r.Visit)
	}
	return x.Next(w, x.Request(), r.Visit)
}
