package plugin

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

var (
	requestsDesc = prometheus.NewDesc("caddy_gatekeeper_requests_total", "Requests judged.",
		[]string{"verdict", "reason", "kind", "purpose", "proof"}, nil)
	flagsDesc = prometheus.NewDesc("caddy_gatekeeper_flags_total", "Reasons that applied and did not refuse; a request may have several.",
		[]string{"reason"}, nil)
	bansDesc       = prometheus.NewDesc("caddy_gatekeeper_bans_total", "Bans made on this server.", []string{"origin"}, nil)
	activeBansDesc = prometheus.NewDesc("caddy_gatekeeper_bans_active", "Bans in force.", []string{"origin"}, nil)
	passesDesc     = prometheus.NewDesc("caddy_gatekeeper_passes_total", "Passes issued by the continue page.", nil, nil)

	origins = [...]ledger.Origin{ledger.Automatic, ledger.Manual, ledger.Observed}
)

// labels are all from fixed sets, so that no client can add a series.
type labels struct {
	outcome reason.Outcome
	reason  reason.Reason
	kind    agent.Kind
	purpose agent.Purpose
	proof   verify.Proof
}

const (
	outcomes = int(reason.Refused) + 1
	kinds    = int(agent.Crawler) + 1
	purposes = int(agent.Other) + 1
	proofs   = int(verify.Unknown) + 1
)

func (l labels) index() int {
	return (((int(l.outcome)*reason.Count+int(l.reason))*kinds+int(l.kind))*purposes+int(l.purpose))*proofs + int(l.proof)
}

func labelsAt(i int) (l labels) {
	l.proof, i = verify.Proof(i%proofs), i/proofs
	l.purpose, i = agent.Purpose(i%purposes), i/purposes
	l.kind, i = agent.Kind(i%kinds), i/kinds
	l.reason, l.outcome = reason.Reason(i%reason.Count), reason.Outcome(i/reason.Count)
	return l
}

// metrics counts in plain arrays, as a Prometheus vector takes a shared lock for each request.
type metrics struct {
	ledger *ledger.Ledger

	// Served people are most of the traffic, so their count is spread over cache lines.
	people [16]struct {
		atomic.Uint64
		_ [56]byte
	}
	requests [outcomes * reason.Count * kinds * purposes * proofs]atomic.Uint64
	flags    [reason.Count]atomic.Uint64
	bans     [len(origins)]atomic.Uint64
	passes   atomic.Uint64
}

func (m *metrics) count(v *visit.Visit) {
	l := labels{v.Outcome, v.Reason, v.Kind, v.Purpose, v.Proof}
	if l == (labels{}) {
		m.people[rand.Uint32()%uint32(len(m.people))].Add(1)
		return
	}
	m.requests[l.index()].Add(1)
	for why := range v.Reasons.All() {
		if why != v.Reason || v.Outcome != reason.Refused {
			m.flags[why].Add(1)
		}
	}
}

func (m *metrics) countBan(origin ledger.Origin) { m.bans[slices.Index(origins[:], origin)].Add(1) }

// Describe implements prometheus.Collector.
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{requestsDesc, flagsDesc, bansDesc, activeBansDesc, passesDesc} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	counter := func(desc *prometheus.Desc, n uint64, values ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), values...)
	}
	for i := range m.requests {
		n := m.requests[i].Load()
		for stripe := 0; i == 0 && stripe < len(m.people); stripe++ {
			n += m.people[stripe].Load()
		}
		if l := labelsAt(i); n > 0 || i == 0 {
			counter(requestsDesc, n, l.outcome.String(), l.reason.String(), l.kind.String(), l.purpose.String(), l.proof.String())
		}
	}
	for why := reason.Denied; int(why) < reason.Count; why++ {
		counter(flagsDesc, m.flags[why].Load(), why.String())
	}
	active := map[ledger.Origin]float64{}
	for _, ban := range m.ledger.Bans("", time.Now()) {
		active[ban.Origin]++
	}
	for i, origin := range origins {
		counter(bansDesc, m.bans[i].Load(), string(origin))
		out <- prometheus.MustNewConstMetric(activeBansDesc, prometheus.GaugeValue, active[origin], string(origin))
	}
	counter(passesDesc, m.passes.Load())
}
