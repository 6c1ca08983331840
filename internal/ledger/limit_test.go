package ledger_test

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	lt "github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/ledgertest"
)

func TestCountsSlide(t *testing.T) {
	_, s := inMemory(t)
	limit := &ledger.Limit{Table: ledger.Programs, Max: 2, Span: 10 * time.Minute}
	add := func(at time.Duration) int { return s.Add(limit, lt.Who(1), 1, start.Add(at)).Count }
	add(0)
	add(5 * time.Minute)
	want(t, "with a late line", add(time.Minute), 3)
	want(t, "just within the span", s.Count(limit, 1, start.Add(limit.Span-1)), 3)
	want(t, "after the span", s.Count(limit, 1, start.Add(limit.Span)), 2)
	want(t, "wait", s.Usage(limit, lt.Who(1), nil, start.Add(6*time.Minute)).Wait, 5*time.Minute)
	want(t, "long after", s.Count(limit, 1, start.Add(day)), 0)
	want(t, "another span", s.Count(lt.Hourly(ledger.Programs, 0), 1, start), 0)
	want(t, "another name", s.Count(&ledger.Limit{Name: "other", Table: ledger.Programs, Span: limit.Span}, 1, start), 0)
	want(t, "after the clock is set back", add(-day), 1)
	want(t, "and on from there", add(-day), 2)
	s.Reset(limit, lt.Who(1))
	want(t, "after a reset", add(-day), 1)
}

func TestADistinctLimitCountsAnItemOnceInItsSpan(t *testing.T) {
	_, s := inMemory(t)
	limit, who := lt.Hourly(ledger.Programs, 0), lt.Who(1)
	limit.Distinct = true
	for n := range uint64(12) {
		who.Item = n % 4
		s.Add(limit, who, 1, start)
	}
	want(t, "count", s.Count(limit, 1, start), 4)
	want(t, "had", s.Has(limit, who, start), true)
	want(t, "an hour on", s.Add(limit, who, 1, start.Add(time.Hour)).Count, 1)
	who.Item = 9
	s.Waive(limit, who, start.Add(day))
	want(t, "a waived item", s.Add(limit, who, 1, start.Add(time.Hour)), ledger.Usage{})
}

func TestAHeldLimitOutlastsItsCount(t *testing.T) {
	_, s := inMemory(t)
	limit := &ledger.Limit{Table: ledger.Programs, Max: 2, Span: time.Minute, Hold: time.Hour}
	s.Add(limit, lt.Who(1), 2, start)
	want(t, "held", s.Usage(limit, lt.Who(1), nil, start.Add(20*time.Minute)), ledger.Usage{Reached: true, Wait: 40 * time.Minute})
	want(t, "over", s.Usage(limit, lt.Who(1), nil, start.Add(time.Hour)), ledger.Usage{})
}

func TestWhoSharesALimitInANetwork(t *testing.T) {
	for _, c := range []struct {
		per  ledger.Per
		bot  bool
		want int
	}{{ledger.PerAddress, false, 30}, {ledger.PerAddressOrBots, true, 30}, {ledger.PerAddressOrBots, false, 100}, {ledger.PerNetwork, false, 3}, {ledger.PerScope, false, 3}} {
		_, s := inMemory(t)
		limit, got := &ledger.Limit{Table: ledger.Programs, Per: c.per, Max: 3, Span: time.Hour, What: "pages", Option: "heavy"}, 0
		for n := range 100 {
			who := &ledger.Who{Address: netip.MustParseAddr(fmt.Sprintf("2001:db8:0:%x::1", n)), Bot: c.bot}
			u := s.Usage(limit, who, nil, start)
			if !u.Reached {
				got++
				s.Add(limit, who, 1, start)
			} else if c.want == 30 {
				want(t, "the sentence", limit.Explain(who, u), "This address's /48 has reached the limit of 30 pages within 1h (`heavy`).")
			}
		}
		want(t, fmt.Sprintf("%+v", c), got, c.want)
	}
}
