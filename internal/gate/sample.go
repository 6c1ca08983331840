package gate

import (
	"math"
	"net/netip"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/decide"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

// A full lane of browsers may hold a crowd, so the gate asks a few of them before it acts. How far that
// has got lies wholly in the ledger's limits and marks, so it survives a reload, and a fleet shares it.

// laneMark is one of a lane's marks. Their keys are stored: add to the end.
type laneMark uint64

const (
	swarmMark   laneMark = iota // holds while the lane is a swarm's
	beganMark                   // ends beganMemory after the latest sample began
	waitingMark                 // holds while the last of those asked has time to pass
	grownMark                   // the further off its end, the larger the lane's allowance
)

const (
	sampleWait  = 10 * time.Second
	beganMemory = 30 * day
	// A crowd multiplies the allowance by growth, which is undone little by little over growthLife.
	growth     = 4
	growthLife = 14 * day
	maxGrowths = 5
	// minSwarmHold is the least time that the defence outlasts a swarm.
	minSwarmHold = 5 * time.Minute
)

// sample is how far a lane of browsers has got with asking.
type sample struct {
	counts       bool // the request is one that adds to the lane
	step         step
	began, grown time.Time
}

// step is what charge is to do about the lane.
type step uint8

const (
	noStep step = iota
	ask
	foundCrowd
	foundSwarm
	inSwarm
	swarmPassed // most of those whom it asks now pass
)

func (l *lane) key(mark laneMark) ledger.Key { return l.who.Scope.Number(uint64(mark)) }

func (g *Gate) swarmsOnClosedURLs(v *visit.Visit) bool {
	return g.Ledger.Marked(ledger.Lane, g.laneScope(v, closedLane).Number(uint64(swarmMark)), v.Time)
}

// sampleOf is whom a sample counts for. A /48 has one place in it, or its owner could answer for all.
func sampleOf(lane ledger.Scope, began time.Time, addr netip.Addr) ledger.Who {
	return ledger.Who{Scope: lane.With(uint64(began.Unix())), Item: lane.Network(addr).Who}
}

// asks reports whether anybody is really shown the page. Under observe and in a log, nobody is.
func (g *Gate) asks() bool { return g.PassKey != nil && g.Policy.Enforces(reason.Swarm) }

// readOwnersLane is for `swarm LIMIT` and `swarm always`, which ask no sample and count every request.
func (g *Gate) readOwnersLane(r *request, counts bool) {
	if g.Policy.Swarm.Always {
		r.Facts.Memory.Browsers = decide.Swarm
		return
	}
	g.enterLane(r, closedLane, &g.limits.lanes.closed)
	l := &r.lane
	l.count, l.counts, l.began = g.Ledger.Usage(l.limit, &l.who, nil, r.Time).Count, counts, r.Time
	if counts && l.count >= l.allowance || g.Ledger.Marked(ledger.Lane, l.key(swarmMark), r.Time) {
		l.step, r.Facts.Memory.Browsers = inSwarm, decide.Swarm
	}
}

// readSample finds how the lane stands towards this browser, and what step is due.
func (g *Gate) readSample(r *request, counts bool) {
	l, lanes, now := &r.lane, &g.limits.lanes, r.Time
	l.counts, l.arrivals = counts, g.Ledger.Usage(l.limit, &l.who, nil, now).Count
	swarming := g.Ledger.Marked(ledger.Lane, l.key(swarmMark), now)
	if !swarming && (l.arrivals < l.allowance || !counts) {
		return
	}
	l.count = l.arrivals - g.Ledger.Usage(&lanes.takenBack, &l.who, nil, now).Count
	// The growth is read before the beginning, and written after it, so that one crowd cannot grow the lane twice.
	if l.grown = g.Ledger.Until(ledger.Lane, l.key(grownMark)); l.grown.After(now) {
		l.allowance = int(float64(l.allowance) * math.Pow(growth, float64(l.grown.Sub(now))/float64(growthLife)))
	}
	if !swarming && l.count < l.allowance {
		return
	}
	if l.began = g.Ledger.Until(ledger.Lane, l.key(beganMark)).Add(-beganMemory); !swarming && now.Sub(l.began) > laneSpan {
		l.began = now.Truncate(time.Second)
	}
	who := sampleOf(l.who.Scope, l.began, r.Address)
	asked, passed := g.Ledger.Usage(&lanes.asked, &who, nil, now), g.Ledger.Usage(&lanes.passed, &who, nil, now)
	state := decide.Calm
	switch {
	case swarming && asked.Reached && 2*passed.Count > asked.Count:
		l.step = swarmPassed
	case swarming:
		l.step, state = inSwarm, decide.Swarm
	case !g.asks():
		l.step, state = foundSwarm, decide.Swarm
	case passed.Reached:
		l.step = foundCrowd
	case asked.Reached && !g.Ledger.Marked(ledger.Lane, l.key(waitingMark), now):
		l.step, state = foundSwarm, decide.Swarm
	// One address that has had its share of the lane is not what filled it.
	case g.Ledger.Has(&lanes.asked, &who, now), !asked.Reached && !g.Ledger.Usage(&lanes.share, &l.who, nil, now).Reached:
		l.step, state = ask, decide.Sampled
	}
	if !r.readerBefore(l.began) {
		r.Facts.Memory.Browsers = state
	}
}

// chargeSample takes the step that readSample found due.
func (g *Gate) chargeSample(r *request) {
	l, lanes, now := &r.lane, &g.limits.lanes, r.Time
	if l.step == noStep {
		return
	}
	who := sampleOf(l.who.Scope, l.began, r.Address)
	shown := r.MayContinue && r.Facts.Memory.Browsers != decide.Calm
	switch l.step {
	case ask:
		g.Ledger.Mark(ledger.Lane, l.key(beganMark), l.began.Add(beganMemory))
		if shown && !g.Ledger.Has(&lanes.asked, &who, now) {
			// The wait comes first, or another request might find the sample whole and the wait over.
			g.Ledger.Mark(ledger.Lane, l.key(waitingMark), now.Add(sampleWait+time.Second/2))
			g.Ledger.Add(&lanes.asked, &who, 1, now)
		}
	case foundCrowd:
		g.Ledger.Unmark(ledger.Lane, l.key(beganMark))
		g.Ledger.Mark(ledger.Lane, l.key(grownMark), now.Add(min(max(l.grown.Sub(now), 0)+growthLife, maxGrowths*growthLife)))
	case swarmPassed:
		g.Ledger.Reset(l.limit, &l.who)
		g.Ledger.Reset(&lanes.takenBack, &l.who)
		g.Ledger.Unmark(ledger.Lane, l.key(beganMark))
		g.Ledger.Unmark(ledger.Lane, l.key(swarmMark))
	case foundSwarm, inSwarm:
		if l.step == foundSwarm {
			g.Ledger.Mark(ledger.Lane, l.key(beganMark), l.began.Add(beganMemory))
		}
		// It lasts until the lane has been under half its allowance for a while. The gap keeps it from flapping.
		if l.counts && 2*l.count >= l.allowance {
			g.holdSwarm(r, now.Add(max(5*l.limit.Span, minSwarmHold)))
		}
		if r.Facts.Memory.Browsers != decide.Calm && !r.Spared.Has(reason.Swarm) {
			g.countInSwarm(r, shown && g.asks() && g.Ledger.Add(&lanes.asked, &who, 1, now).Count > 0)
		}
	default:
	}
}

func (g *Gate) holdSwarm(r *request, until time.Time) {
	// Each extension is written to the store.
	const step = 10 * time.Second
	g.Ledger.Mark(ledger.Lane, r.lane.key(swarmMark), until.Truncate(step).Add(step))
}

// countInSwarm adds a request that the swarm's defence stopped, or would have, to its episode.
func (g *Gate) countInSwarm(r *request, asked bool) {
	l, board := &r.lane, &g.Monitor.episodes
	id := episode.ID(l.who.Scope)
	if board.Count(id, r.Peer, asked) {
		return
	}
	e := episode.Episode{Kind: episode.Swarm, Site: r.Site.Name, Lane: l.name, Start: r.Time, Observed: !g.asks()}
	if l.step == foundSwarm && g.asks() {
		who := sampleOf(l.who.Scope, l.began, r.Address)
		sampled := g.limits.lanes.asked.Max
		e.Addresses, e.Stopped, e.Asked = sampled, sampled, sampled
		e.Start, e.Passed = l.began, g.Ledger.Usage(&g.limits.lanes.passed, &who, nil, r.Time).Count
	}
	memory, key := g.Ledger, l.key(swarmMark)
	board.Open(id, e, func(now time.Time) bool { return memory.Marked(ledger.Lane, key, now) }, g.Episodes)
	board.Count(id, r.Peer, asked)
}

// question is what the ticket of the request's continue page is to say of why it was shown.
func (r *request) question() pass.Question {
	switch {
	case r.Reason == reason.Overloaded:
		return pass.Question{Episode: uint64(overloadID(r.Site.Scope))}
	case r.Facts.Memory.Browsers != decide.Calm && r.lane.kind != noLane:
		return pass.Question{Episode: uint64(r.lane.who.Scope), Began: r.lane.began}
	}
	return pass.Question{}
}

// countAnswer counts a press for the sample or the episode that asked for it. Only the
// address that was asked can answer, and only once a day, so a few feigned passes decide nothing.
func (g *Gate) countAnswer(r *request, ticket pass.Ticket) {
	lane, passed := ledger.Scope(ticket.Episode), &g.limits.lanes.passed
	anySample, thisSample := sampleOf(lane, time.Unix(1, 0), r.Address), sampleOf(lane, ticket.Began, r.Address)
	if lane == 0 || lane.Network(ticket.Address) != lane.Network(r.Address) || g.Ledger.Has(passed, &anySample, r.Time) {
		return
	}
	g.Ledger.Waive(passed, &anySample, r.Time.Add(day))
	g.Ledger.Add(passed, &thisSample, 1, r.Time)
	g.Monitor.episodes.Pass(episode.ID(lane))
}
