package gate

import "github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"

// answer serves, queues or refuses the request.
func (g *Gate) answer(r *request) error {
	if r.Outcome != reason.Refused {
		g.queue(r)
	}
	g.chargeOffence(r)
	r.server.Decided(r.Visit)
	switch {
	case r.Outcome == reason.Refused:
		return g.refuse(r)
	case r.PressesContinue():
		return g.answerContinue(r)
	case r.url.Robots() && r.Reads() && g.Sites != nil:
		return g.serveRobots(r)
	}
	return r.server.Next(r.writer, r.received, r.Visit)
}
