package gatekeeper

import (
	"cmp"
	"net/http"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/server"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// answer sends the gate's own answer, or lets the site send one.
func (g *Gate) answer(x server.Exchange, v *visit.Visit) error {
	w := x.Writer()
	switch {
	case w == nil:
		// In a log, only the redirect shows that a press was given a pass.
		v.PassIssued = v.PressesContinue() && v.Pass == 0 && v.Status == http.StatusSeeOther
		return nil
	case v.Outcome == reason.Refused:
		return g.refuse(x, v)
	case v.PressesContinue():
		return g.answerContinue(x, v)
	case v.Kind == agent.Person && v.Outcome == reason.Served && v.Pending.Budget == visit.NoBudget && v.Get(visit.FetchDest) == "document":
		// A reader's page is not watched, to cost less. Its parts are, or a missing picture would count as a page.
		return g.next(x, w, v)
	}
	watched := &watcher{ResponseWriter: w}
	err := g.next(x, watched, v)
	v.Status, v.Bytes = cmp.Or(v.Status, watched.status), watched.bytes
	return err
}

func send(w http.ResponseWriter, v *visit.Visit, body []byte) {
	w.WriteHeader(v.Status)
	// A client that has gone needs no error page.
	n, _ := w.Write(body)
	v.Bytes = int64(n)
}
