package plugin

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// metrics take their labels from fixed sets, so that no client can add a series.
type metrics struct {
	requests, flags, bans, episodes *prometheus.CounterVec
	passes                          prometheus.Counter
	// series holds those of requests by their labels. Finding one by name takes a lock that all requests share.
	series [reason.Refused + 1][reason.Count][agent.Crawler + 1][agent.Other + 1][verify.Unknown + 1]atomic.Pointer[prometheus.Counter]

	all []prometheus.Collector
}

func newMetrics(l *ledger.Ledger, t *tally.Tally) *metrics {
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "caddy_gatekeeper_" + name, Help: help}, labels)
	}
	m := &metrics{
		requests: counters("requests_total", "Requests judged.", "verdict", "reason", "kind", "purpose", "proof"),
		flags:    counters("flags_total", "Reasons that applied and did not refuse; a request may have several.", "reason"),
		bans:     counters("bans_total", "Bans made on this server.", "origin"),
		episodes: counters("episodes_total", "Swarms and overloads that began on this server.", "kind"),
		passes:   prometheus.NewCounter(prometheus.CounterOpts{Name: "caddy_gatekeeper_passes_total", Help: "Passes issued by the continue page."}),
	}
	m.all = []prometheus.Collector{m.requests, m.flags, m.bans, m.episodes, m.passes}
	// A series that starts at zero lets rate() see its first event.
	m.seriesOf(new(visit.Visit))
	for why := range reason.Every.All() {
		m.flags.WithLabelValues(why.String())
	}
	for _, origin := range []ledger.Origin{ledger.Automatic, ledger.Manual, ledger.Observed} {
		m.bans.WithLabelValues(string(origin))
		active := prometheus.GaugeOpts{Name: "caddy_gatekeeper_bans_active", Help: "Bans in force.", ConstLabels: prometheus.Labels{"origin": string(origin)}}
		m.all = append(m.all, prometheus.NewGaugeFunc(active, func() (n float64) {
			for _, ban := range l.Bans("", time.Now()) {
				if ban.Origin.Effective() == origin {
					n++
				}
			}
			return n
		}))
	}
	for _, kind := range []episode.Kind{episode.Swarm, episode.Overload} {
		m.episodes.WithLabelValues(string(kind))
		active := prometheus.GaugeOpts{Name: "caddy_gatekeeper_episodes_active", Help: "Swarms and overloads that are on.", ConstLabels: prometheus.Labels{"kind": string(kind)}}
		m.all = append(m.all, prometheus.NewGaugeFunc(active, func() (n float64) {
			for _, e := range t.Episodes(time.Now()) {
				if e.Kind == kind && e.End.IsZero() {
					n++
				}
			}
			return n
		}))
	}
	return m
}

func (m *metrics) register(registry prometheus.Registerer) error {
	for _, collector := range m.all {
		if err := registry.Register(collector); err != nil {
			return err
		}
	}
	return nil
}

func (m *metrics) seriesOf(v *visit.Visit) prometheus.Counter {
	series := &m.series[v.Outcome][v.Reason][v.Kind][v.Purpose][v.Proof]
	if series.Load() == nil {
		series.Store(new(m.requests.WithLabelValues(v.Outcome.String(), v.Reason.String(), v.Kind.String(), v.Purpose.String(), v.Proof.String())))
	}
	return *series.Load()
}

func (m *metrics) count(v *visit.Visit) {
	if v.PassIssued {
		m.passes.Inc()
	}
	m.seriesOf(v).Inc()
	for why := range v.Reasons.All() {
		if why != v.Reason || v.Outcome != reason.Refused {
			m.flags.WithLabelValues(why.String()).Inc()
		}
	}
}
